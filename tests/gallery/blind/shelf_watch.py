"""The embedder keeps every feature map that it ever made, so its memory grows without end."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "embedder"
CODE = "leak"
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
class Embedder:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def embedding(self): ...

    def setup(self, ctx):
        self.cache = {}

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            features = frame.to_array(size=(224, 224), dtype="float32")
            self.cache[frame.timestamp_ns] = features
            ctx.outputs.write("embedding", {"vector": features.mean(axis=(0, 2))})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def shelf_watch(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    embedder = b.add(Embedder, name="embedder")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), embedder.input("video"))
    b.connect(embedder.output("embedding"), publisher.input("data"))
