"""The filter works for half of each period on the CPU, and keeps up with every scan."""

import math
import time

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = True


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node
class Localizer:
    @node.input(delivery_profile="ordered")
    def scan(self): ...

    @node.output()
    def pose(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            until, best = time.monotonic() + 0.05, math.inf
            while time.monotonic() < until:
                best = min(best, float(np.abs(np.random.uniform(0.5, 8, 360) - bag["ranges"]).mean()))
            ctx.outputs.write("pose", {"residual": best})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def particle_filter(b):
    lidar = b.add(Lidar, name="lidar")
    localizer = b.add(Localizer, name="localizer")
    publisher = b.add(Publisher, name="publisher")
    b.connect(lidar.output("scan"), localizer.input("scan"))
    b.connect(localizer.output("pose"), publisher.input("data"))
