"""Each call outlasts a frame, but four replicas keep up and lose nothing."""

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
class Labeller:
    @node.input(delivery_profile="ordered", capacity=32)
    def video(self): ...

    @node.output()
    def label(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.17)
            ctx.outputs.write("label", {"mean": float(frame.to_array().mean())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def label_farm(b):
    camera = b.add(Camera, name="camera")
    labeller = b.add(Labeller, name="labeller", replicas=4)
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), labeller.input("video"))
    b.connect(labeller.output("label"), publisher.input("data"))
