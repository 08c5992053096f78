"""Two replicas of a 400 ms model cannot read fifteen ordered frames a second, so most are lost."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "ocr"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=66)
class Camera:
    @node.output()
    def video(self): ...

    def process(self, ctx):
        image = np.random.randint(60, 90, (120, 160, 3), np.uint8)
        x = ctx.time // 50_000_000 % 130
        image[40:70, x : x + 30] = (220, 180, 120)
        ctx.outputs.write("video", ctx.frame_from(image))


@node
class Resize:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def small(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("small", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Ocr:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def plate(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.4)
            ctx.outputs.write("plate", {"text": f"AB{frame.timestamp_ns % 997}"})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def plate_reader(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    ocr = b.add(Ocr, name="ocr", replicas=2)
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), ocr.input("video"))
    b.connect(ocr.output("plate"), publisher.input("data"))
