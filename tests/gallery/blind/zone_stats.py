"""The stats node takes its own lock twice at its first flush, and hangs for good."""

import threading
import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "stats"
CODE = "node_stuck"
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
class Stats:
    @node.input(delivery_profile="ordered")
    def found(self): ...

    @node.output()
    def mean(self): ...

    def setup(self, ctx):
        self.lock, self.seen = threading.Lock(), []

    def flush(self):
        with self.lock:
            del self.seen[:30]

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            with self.lock:
                self.seen.append(bag["x"])
                if len(self.seen) > 60:
                    self.flush()
            ctx.outputs.write("mean", {"x": sum(self.seen) / len(self.seen)})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def zone_stats(b):
    camera = b.add(Camera, name="camera")
    detector = b.add(Detector, name="detector")
    stats = b.add(Stats, name="stats")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("found"), stats.input("found"))
    b.connect(stats.output("mean"), publisher.input("data"))
