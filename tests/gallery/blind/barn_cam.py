"""After 4 s the grabber's reads fail, and it sends its last picture again and again with new stamps."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "grabber"
CODE = "frozen_frames"
HEAVY = False


@node(interval_ms=66)
class Grabber:
    @node.output()
    def video(self): ...

    def setup(self, ctx):
        self.reads = 0

    def grab(self):
        self.reads += 1
        if self.reads <= 60:
            return np.random.randint(0, 30, (120, 160, 3), np.uint8) + np.arange(160, dtype=np.uint8)[:, None]

    def process(self, ctx):
        if (image := self.grab()) is not None:
            self.image = image
        ctx.outputs.write("video", ctx.frame_from(self.image))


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
def barn_cam(b):
    grabber = b.add(Grabber, name="grabber")
    resize = b.add(Resize, name="resize")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(grabber.output("video"), resize.input("video"))
    b.connect(resize.output("small"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
