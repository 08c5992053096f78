"""The classifier is slower than the camera, but samples the newest frame by design and stays fresh."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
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
class Classifier:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def species(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.12)
            ctx.outputs.write("species", {"score": float(frame.to_array("gray").std())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def garden_birds(b):
    camera = b.add(Camera, name="camera")
    classifier = b.add(Classifier, name="classifier")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), classifier.input("video"))
    b.connect(classifier.output("species"), publisher.input("data"))
