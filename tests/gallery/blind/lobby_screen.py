"""The overlay's input of boxes was never linked, so it waits for ever and shows nothing."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "overlay"
CODE = "input_unlinked"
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
class Overlay:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.input(delivery_profile="newest")
    def boxes(self): ...

    @node.output()
    def drawn(self): ...

    box = None

    def process(self, ctx):
        self.box = ctx.inputs.read("boxes") or self.box
        if (frame := ctx.inputs.read("video", into=VideoFrame)) and self.box:
            image = frame.to_array()
            image[:, self.box["x"]] = 255
            ctx.outputs.write("drawn", ctx.frame_from(image))


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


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


@stream
def lobby_screen(b):
    camera = b.add(Camera, name="camera")
    overlay = b.add(Overlay, name="overlay")
    publisher = b.add(Publisher, name="publisher")
    detector = b.add(Detector, name="detector")
    b.connect(camera.output("video"), overlay.input("video"))
    b.connect(overlay.output("drawn"), publisher.input("data"))
    b.connect(camera.output("video"), detector.input("video"))
