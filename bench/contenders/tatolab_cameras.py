"""Tatolab's side of the `cameras` row: a source and a Python reader for each camera, each a process."""

from bench.contenders.camera_work import HEIGHT, READER_FPS, WIDTH, ArrivalLog, camera_numbers, footage_path
from tatolab.stream import Context, FileSource, StreamBuilder, VideoFrame, node, stream


@node(interval_ms=1000 // READER_FPS)
class Reader:
    def __init__(self, config: dict[str, int]) -> None:
        self.log = ArrivalLog(config["camera"])

    @node.input(delivery_profile="newest")
    def video(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (frame := ctx.inputs.read("video", into=VideoFrame)) is not None:
            self.log.add(frame.to_array("rgb", size=(WIDTH, HEIGHT)).shape, frame.timestamp_ns)


@stream
def cameras(b: StreamBuilder) -> None:
    for number in camera_numbers():
        camera = b.add(FileSource, name=f"camera-{number}", config={"path": footage_path(), "decoder": "software"})
        reader = b.add(Reader, name=f"reader-{number}", config={"camera": number})
        b.connect(camera.output("video"), reader.input("video"))
