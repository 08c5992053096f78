"""The depth frames look black as RGBA and have holes of zero, as depth in millimetres does."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Depth:
    @node.output()
    def depth(self): ...

    def process(self, ctx):
        millimetres = (np.linspace(500, 1500, 160) + np.random.normal(0, 5, (120, 160))).astype(np.uint16)
        millimetres[np.random.rand(120, 160) < 0.08] = 0
        ctx.outputs.write("depth", ctx.frame_from(millimetres))


@node
class Clearance:
    @node.input(delivery_profile="newest")
    def depth(self): ...

    @node.output()
    def nearest(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("depth", into=VideoFrame):
            with frame.cpu("gray16") as millimetres:
                ctx.outputs.write("nearest", {"mm": int(millimetres[millimetres > 0].min())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def depth_clearance(b):
    depth = b.add(Depth, name="depth")
    clearance = b.add(Clearance, name="clearance")
    publisher = b.add(Publisher, name="publisher")
    b.connect(depth.output("depth"), clearance.input("depth"))
    b.connect(clearance.output("nearest"), publisher.input("data"))
