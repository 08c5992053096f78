"""The tracker never retires a track, so each call takes longer than the last and its rate sinks."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "tracker"
CODE = "node_slowing"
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
class Tracker:
    @node.input(delivery_profile="newest")
    def found(self): ...

    @node.output()
    def tracks(self): ...

    def setup(self, ctx):
        self.tracks = []

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            self.tracks.append(bag["x"])
            time.sleep(0.003 * len(self.tracks))
            ctx.outputs.write("tracks", {"x": bag["x"]})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def mall_tracks(b):
    camera = b.add(Camera, name="camera")
    detector = b.add(Detector, name="detector")
    tracker = b.add(Tracker, name="tracker")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("found"), tracker.input("found"))
    b.connect(tracker.output("tracks"), publisher.input("data"))
