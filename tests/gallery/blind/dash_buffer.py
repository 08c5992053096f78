"""The pre-roll buffer's memory grows for four seconds and then stays at its bound."""

import collections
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
class Preroll:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def passed(self): ...

    def setup(self, ctx):
        self.ring = collections.deque(maxlen=60)

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.ring.append(frame.to_array(size=(640, 480)))
            ctx.outputs.write("passed", frame)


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
def dash_buffer(b):
    camera = b.add(Camera, name="camera")
    preroll = b.add(Preroll, name="preroll")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), preroll.input("video"))
    b.connect(preroll.output("passed"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
