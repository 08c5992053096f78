"""The captioner's model now and then runs past the node's timeout, so it is killed again and again."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "captioner"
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


@node(timeout_s=1)
class Captioner:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def caption(self): ...

    count = 0

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.count += 1
            time.sleep(0.04 if self.count % 40 else 5)
            ctx.outputs.write("caption", {"text": f"a box at {frame.to_array('gray').mean(axis=0).argmax()}"})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def caption_feed(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    captioner = b.add(Captioner, name="captioner")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), captioner.input("video"))
    b.connect(captioner.output("caption"), publisher.input("data"))
