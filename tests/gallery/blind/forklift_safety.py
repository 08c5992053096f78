"""Six replicas of the upscaler fill both cores, so the detector, which needs 60% of one, loses frames."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "upscaler"
CODE = "cpu_hog"
HEAVY = True


def crunch(seconds):
    """Stands for a model that needs this much CPU time."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(2000))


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
class Detector:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            crunch(0.03)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@node
class Brake:
    @node.input(delivery_profile="ordered")
    def found(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            self.last = bag


@node
class Upscaler:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def still(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            crunch(0.5)
            ctx.outputs.write("still", ctx.frame_from(frame.to_array(size=(320, 240))))


@node
class Gallery:
    @node.input(delivery_profile="ordered")
    def still(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("still"):
            self.last = bag


@stream
def forklift_safety(b):
    camera = b.add(Camera, name="camera")
    detector = b.add(Detector, name="detector")
    brake = b.add(Brake, name="brake")
    upscaler = b.add(Upscaler, name="upscaler", replicas=6)
    gallery = b.add(Gallery, name="gallery")
    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("found"), brake.input("found"))
    b.connect(camera.output("video"), upscaler.input("video"))
    b.connect(upscaler.output("still"), gallery.input("still"))
