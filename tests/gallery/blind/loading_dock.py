"""The segmenter takes 110 ms a frame behind a deep ordered queue, so its results get ever later."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "segmenter"
CODE = "slow_reader"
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
class Segmenter:
    @node.input(delivery_profile="ordered", capacity=200)
    def video(self): ...

    @node.output()
    def mask(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.11)
            ctx.outputs.write("mask", {"area": int((frame.to_array("gray") > 128).sum())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def loading_dock(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    segmenter = b.add(Segmenter, name="segmenter")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), segmenter.input("video"))
    b.connect(segmenter.output("mask"), publisher.input("data"))
