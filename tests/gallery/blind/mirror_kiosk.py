"""The mirror stamps every frame with the time at which it was set up, so time stands still."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "mirror"
CODE = "bad_timestamps"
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
class Mirror:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def flipped(self): ...

    def setup(self, ctx):
        self.now = ctx.time

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("flipped", ctx.frame_from(frame.to_array()[:, ::-1].copy(), timestamp_ns=self.now))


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
def mirror_kiosk(b):
    camera = b.add(Camera, name="camera")
    mirror = b.add(Mirror, name="mirror")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), mirror.input("video"))
    b.connect(mirror.output("flipped"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
