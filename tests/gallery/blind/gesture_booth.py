"""The gesture node never trims its window of frames, and runs into the limit of frames held."""

import numpy as np

from tatolab.stream import TestPatternSource, VideoFrame, node, stream

CULPRIT = "gestures"
CODE = "node_raising"
HEAVY = False


@node
class Gestures:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def motion(self): ...

    def setup(self, ctx):
        self.window = []

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.window.append(frame)
            first = self.window[-8:][0].to_array("gray").astype(int)
            ctx.outputs.write("motion", {"amount": float(np.abs(frame.to_array("gray") - first).mean())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def gesture_booth(b):
    camera = b.add(TestPatternSource, name="camera", config={"width": 160, "height": 120, "pattern": "motion"})
    gestures = b.add(Gestures, name="gestures")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), gestures.input("video"))
    b.connect(gestures.output("motion"), publisher.input("data"))
