"""Still colour bars go through an encoder and a decoder, so the picture rightly never changes."""

import time

from tatolab.stream import H264Decoder, H264Encoder, TestPatternSource, VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node
class Detector:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            columns = frame.to_array("gray").mean(axis=0)
            time.sleep(0.01)
            ctx.outputs.write("found", {"x": int(columns.argmax()), "score": float(columns.max() / 255)})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def test_card(b):
    camera = b.add(TestPatternSource, name="camera", config={"width": 160, "height": 120, "pattern": "bars"})
    h264encoder = b.add(H264Encoder, name="h264encoder")
    h264decoder = b.add(H264Decoder, name="h264decoder")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), h264encoder.input("video"))
    b.connect(h264encoder.output("encoded_video"), h264decoder.input("encoded_video"))
    b.connect(h264decoder.output("video"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
