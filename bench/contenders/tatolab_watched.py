"""A stream for the inspector to show."""

from tatolab.stream import Context, StreamBuilder, TestPatternSource, VideoFrame, node, stream


@node
class Reader:
    @node.input(delivery_profile="ordered")
    def video(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if frame := ctx.inputs.read("video", into=VideoFrame):
            with frame.cpu() as pixels:
                self.brightness = pixels[::8, ::8].mean()


@stream
def watched(b: StreamBuilder) -> None:
    camera = b.add(TestPatternSource, config={"width": 1920, "height": 1080, "fps": 30, "pattern": "motion"})
    b.connect(camera.output("video"), b.add(Reader).input("video"))
