"""The annotator leaves its lossless frames unread until a batch of 24 is scored, but only 8 fit, so all stops."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "annotator"
CODE = "deadlock"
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
class Scorer:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def scores(self): ...

    def setup(self, ctx):
        self.batch = []

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.batch.append(float(frame.to_array("gray").mean()))
            if len(self.batch) == 24:
                ctx.outputs.write("scores", {"values": self.batch})
                self.batch = []


@node
class Annotator:
    @node.input(delivery_profile="lossless", capacity=8)
    def video(self): ...

    @node.input(delivery_profile="ordered")
    def scores(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("scores"):
            for value in bag["values"]:
                if frame := ctx.inputs.read("video", into=VideoFrame):
                    ctx.outputs.write("out", {**frame.to_bag(), "score": value})


@node
class Broadcast:
    @node.input(delivery_profile="ordered", capacity=64)
    def video(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("video"):
            self.last = bag


@stream
def sports_overlay(b):
    camera = b.add(Camera, name="camera")
    scorer = b.add(Scorer, name="scorer")
    annotator = b.add(Annotator, name="annotator")
    broadcast = b.add(Broadcast, name="broadcast")
    b.connect(camera.output("video"), scorer.input("video"))
    b.connect(camera.output("video"), annotator.input("video"))
    b.connect(scorer.output("scores"), annotator.input("scores"))
    b.connect(annotator.output("out"), broadcast.input("video"))
