"""The gate passes frames only while the shape moves, so the detector idles half the time by design."""

import time

from tatolab.stream import TestPatternSource, VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node
class Gate:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def moving(self): ...

    last = None

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            gray = frame.to_array("gray")
            if self.last is not None and (gray != self.last).any():
                ctx.outputs.write("moving", frame)
            self.last = gray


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
def motion_gate(b):
    camera = b.add(TestPatternSource, name="camera", config={"width": 160, "height": 120, "pattern": "motion"})
    gate = b.add(Gate, name="gate")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), gate.input("video"))
    b.connect(gate.output("moving"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
