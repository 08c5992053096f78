"""The gamma node casts floats from 0 to 1 straight to bytes, so every picture is black."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "gamma"
CODE = "black_frames"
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
class Gamma:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def corrected(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            image = frame.to_array(dtype="float32") ** 0.8
            ctx.outputs.write("corrected", ctx.frame_from(image.astype(np.uint8)))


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
def night_porch(b):
    camera = b.add(Camera, name="camera")
    gamma = b.add(Gamma, name="gamma")
    resize = b.add(Resize, name="resize")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), gamma.input("video"))
    b.connect(gamma.output("corrected"), resize.input("video"))
    b.connect(resize.output("small"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
