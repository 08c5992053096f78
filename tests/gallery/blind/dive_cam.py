"""The smoother's blend weight is an integer division that gives 0, so its first picture never changes."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "smoother"
CODE = "frozen_frames"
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
class Smoother:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    mean, window = None, 3

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            picture = frame.to_array().astype("f4")
            if self.mean is None:
                self.mean = picture
            self.mean += 1 // self.window * (picture - self.mean)
            ctx.outputs.write("out", ctx.frame_from(self.mean.astype("u1")))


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
class Detector:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.01)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@stream
def dive_cam(b):
    camera = b.add(Camera, name="camera")
    smoother = b.add(Smoother, name="smoother")
    resize = b.add(Resize, name="resize")
    detector = b.add(Detector, name="detector")
    b.connect(camera.output("video"), smoother.input("video"))
    b.connect(smoother.output("out"), resize.input("video"))
    b.connect(resize.output("out"), detector.input("video"))
