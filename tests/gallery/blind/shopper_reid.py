"""The matcher's replicas cache features under each frame's timestamp, so the cache never hits and never shrinks."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "matcher"
CODE = "leak"
HEAVY = False


@node(interval_ms=66)
class Camera:
    @node.output()
    def video(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        picture = np.random.randint(70, 90, (120, 160, 3), dtype="u1")
        left = self.count * 3 % 130
        picture[40:80, left : left + 30] = (210, 170, 60)
        ctx.outputs.write("video", ctx.frame_from(picture))


@node
class Resize:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("out", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Matcher:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def person(self): ...

    def setup(self, ctx):
        self.cache = {}

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            if frame.timestamp_ns not in self.cache:
                self.cache[frame.timestamp_ns] = np.tile(frame.to_array(dtype="float32"), (2, 2, 1))
            time.sleep(0.05)
            ctx.outputs.write("person", {"score": float(self.cache[frame.timestamp_ns].mean())})


@node
class Visits:
    @node.input(delivery_profile="ordered")
    def person(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("person"):
            self.last = bag


@stream
def shopper_reid(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    matcher = b.add(Matcher, name="matcher", replicas=2)
    visits = b.add(Visits, name="visits")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("out"), matcher.input("video"))
    b.connect(matcher.output("person"), visits.input("person"))
