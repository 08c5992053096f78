"""The anonymizer takes 120 ms a frame on a lossless link, which holds a 30 fps camera to 8 fps."""

import time

from tatolab.stream import H264Encoder, TestPatternSource, VideoFrame, node, stream

CULPRIT = "anonymizer"
CODE = "slow_reader"
HEAVY = False


@node
class Resize:
    @node.input(delivery_profile="lossless")
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("out", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Anonymizer:
    @node.input(delivery_profile="lossless", capacity=4)
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            picture = frame.to_array()
            time.sleep(0.12)
            picture[10:30, 50:70] = picture[10:30, 50:70].mean(axis=(0, 1))
            ctx.outputs.write("out", ctx.frame_from(picture))


@node
class Uplink:
    @node.input(delivery_profile="ordered")
    def packets(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packets"):
            self.last = bag


@stream
def clinic_blur(b):
    settings = {"width": 160, "height": 120, "fps": 30, "pattern": "motion"}
    camera = b.add(TestPatternSource, name="camera", config=settings)
    resize = b.add(Resize, name="resize")
    anonymizer = b.add(Anonymizer, name="anonymizer")
    encoder = b.add(H264Encoder, name="encoder", config={"encoder": "software"})
    uplink = b.add(Uplink, name="uplink")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("out"), anonymizer.input("video"))
    b.connect(anonymizer.output("out"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), uplink.input("packets"))
