"""The model loads slowly, warns once and is slow on its first call, and then keeps up."""

import time

import numpy as np

from tatolab.stream import VideoFrame, log, node, stream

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


@node(setup_timeout_s=60)
class Model:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def score(self): ...

    def setup(self, ctx):
        log.warn("no GPU found, using the CPU")
        time.sleep(2)
        self.warm = False

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.02 if self.warm else 1.5)
            self.warm = True
            ctx.outputs.write("score", {"score": float(frame.to_array().mean())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def warm_model(b):
    camera = b.add(Camera, name="camera")
    model = b.add(Model, name="model")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), model.input("video"))
    b.connect(model.output("score"), publisher.input("data"))
