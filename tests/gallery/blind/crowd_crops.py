"""Each second brings 40 crops at once to the attributes node, idle most of the time, whose queue holds 8."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "attributes"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=1000)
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
class Cropper:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def crop(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            picture = frame.to_array()
            for index in range(40):
                top, left = index // 8 * 24, index % 8 * 20
                ctx.outputs.write("crop", {"index": index, "pixels": picture[top : top + 24, left : left + 20].copy()})


@node
class Attributes:
    @node.input(delivery_profile="ordered", capacity=8)
    def crop(self): ...

    @node.output()
    def person(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("crop"):
            time.sleep(0.006)
            ctx.outputs.write("person", {"index": bag["index"], "shade": float(bag["pixels"].mean())})


@node
class Tally:
    @node.input(delivery_profile="ordered", capacity=64)
    def person(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("person"):
            self.last = bag


@stream
def crowd_crops(b):
    camera = b.add(Camera, name="camera")
    cropper = b.add(Cropper, name="cropper")
    attributes = b.add(Attributes, name="attributes")
    tally = b.add(Tally, name="tally")
    b.connect(camera.output("video"), cropper.input("video"))
    b.connect(cropper.output("crop"), attributes.input("crop"))
    b.connect(attributes.output("person"), tally.input("person"))
