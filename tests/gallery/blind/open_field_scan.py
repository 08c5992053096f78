"""Beams with no return are infinite, as is usual for a lidar, and the reader leaves them out."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Scanner:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ranges = np.random.uniform(1, 14, 360).astype("f4")
        ranges[ranges > 12] = np.inf
        ctx.outputs.write("scan", {"ranges": ranges, "range_max": 12.0})


@node
class Obstacles:
    @node.input(delivery_profile="newest")
    def scan(self): ...

    @node.output()
    def nearest(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            ctx.outputs.write("nearest", {"metres": float(bag["ranges"][np.isfinite(bag["ranges"])].min())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def open_field_scan(b):
    scanner = b.add(Scanner, name="scanner")
    obstacles = b.add(Obstacles, name="obstacles")
    publisher = b.add(Publisher, name="publisher")
    b.connect(scanner.output("scan"), obstacles.input("scan"))
    b.connect(obstacles.output("nearest"), publisher.input("data"))
