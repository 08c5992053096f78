"""The recognizer's weights are missing, so its setup fails again and again."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "recognizer"
CODE = "node_failed"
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
class Recognizer:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def person(self): ...

    def setup(self, ctx):
        self.weights = np.load("models/faces_v3.npy")

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("person", {"score": float((frame.to_array("gray") * self.weights).sum())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def face_door(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    recognizer = b.add(Recognizer, name="recognizer")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), recognizer.input("video"))
    b.connect(recognizer.output("person"), publisher.input("data"))
