"""The inspector scores 16 frames in one call, and its queues cover both the pause and the burst of results."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=66)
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
class Inspector:
    @node.input(delivery_profile="ordered", capacity=48)
    def video(self): ...

    @node.output()
    def verdict(self): ...

    def setup(self, ctx):
        self.batch = []

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.batch.append(frame)
            if len(self.batch) == 16:
                time.sleep(0.35)
                for held in self.batch:
                    ctx.outputs.write("verdict", {"score": float(held.to_array("gray").std())}, held.timestamp_ns)
                self.batch = []


@node
class Records:
    @node.input(delivery_profile="ordered", capacity=64)
    def verdict(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("verdict"):
            self.last = bag


@stream
def wafer_batches(b):
    camera = b.add(Camera, name="camera")
    inspector = b.add(Inspector, name="inspector")
    records = b.add(Records, name="records")
    b.connect(camera.output("video"), inspector.input("video"))
    b.connect(inspector.output("verdict"), records.input("verdict"))
