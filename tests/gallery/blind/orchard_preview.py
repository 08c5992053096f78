"""The sampler keeps one frame in ten on purpose, and three replicas of a slow model keep up with those."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=50)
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
class Sampler:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    seen = 0

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.seen += 1
            if self.seen % 10 == 0:
                ctx.outputs.write("out", frame)


@node
class Ripeness:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.9)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@node
class Harvest:
    @node.input(delivery_profile="ordered")
    def found(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            self.last = bag


@stream
def orchard_preview(b):
    camera = b.add(Camera, name="camera")
    sampler = b.add(Sampler, name="sampler")
    ripeness = b.add(Ripeness, name="ripeness", replicas=3)
    harvest = b.add(Harvest, name="harvest")
    b.connect(camera.output("video"), sampler.input("video"))
    b.connect(sampler.output("out"), ripeness.input("video"))
    b.connect(ripeness.output("found"), harvest.input("found"))
