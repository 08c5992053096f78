"""The first call compiles for 3 s, after which the backlog drains with no loss and stays empty."""

import time

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Scanner:
    @node.output()
    def cloud(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("cloud", {"points": np.random.rand(200, 3).astype("f4")})


@node
class Grasps:
    @node.input(delivery_profile="ordered", capacity=128)
    def cloud(self): ...

    @node.output()
    def pose(self): ...

    compiled = False

    def process(self, ctx):
        if bag := ctx.inputs.read("cloud"):
            time.sleep(0.01 if self.compiled else 3)
            self.compiled = True
            ctx.outputs.write("pose", {"centre": bag["points"].mean(axis=0)})


@node
class Picker:
    @node.input(delivery_profile="ordered", capacity=64)
    def pose(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("pose"):
            self.last = bag


@stream
def grasp_compile(b):
    scanner = b.add(Scanner, name="scanner")
    grasps = b.add(Grasps, name="grasps")
    picker = b.add(Picker, name="picker")
    b.connect(scanner.output("cloud"), grasps.input("cloud"))
    b.connect(grasps.output("pose"), picker.input("pose"))
