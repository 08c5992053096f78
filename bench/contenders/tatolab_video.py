"""Tatolab's side of the rows beside ffmpeg. The command sets both paths. Codecs run in software, as ffmpeg's do."""

from pathlib import Path
from typing import Any

from tatolab.stream import Context, FileSource, H264Encoder, Mp4Sink, StreamBuilder, VideoFrame, node, stream


@node
class Reader:
    def __init__(self, config: dict[str, Any]) -> None:
        self.path, self.converts = Path(config["path"]), config["converts"]
        self.count = 0

    @node.input(delivery_profile="lossless")
    def video(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (frame := ctx.inputs.read("video", into=VideoFrame)) is None:
            return
        if self.converts:
            frame.to_array("rgb", size=(640, 360))
        self.count += 1

    def teardown(self, ctx: Context) -> None:
        self.path.write_text(f"frame={self.count}\n")


def add_source(b: StreamBuilder) -> Any:
    return b.add(FileSource, name="source", config={"path": "in.mp4", "realtime": False, "decoder": "software"})


def read(b: StreamBuilder, converts: bool) -> None:
    reader = b.add(Reader, name="sink", config={"path": "count.txt", "converts": converts})
    b.connect(add_source(b).output("video"), reader.input("video"))


@stream
def decode(b: StreamBuilder) -> None:
    read(b, converts=False)


@stream
def decode_to_rgb(b: StreamBuilder) -> None:
    read(b, converts=True)


@stream
def transcode(b: StreamBuilder) -> None:
    encoder = b.add(H264Encoder, config={"encoder": "software"})
    sink = b.add(Mp4Sink, name="sink", config={"path": "out.mp4"})
    b.connect(add_source(b).output("video"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), sink.input("tracks"))
