"""The voxel node sends its grid as bytes over the limit of a bag, so every one is refused."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "voxels"
CODE = "writes_refused"
HEAVY = False


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node
class Voxels:
    @node.input(delivery_profile="newest")
    def scan(self): ...

    @node.output()
    def grid(self): ...

    count = 0

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            self.count += 1
            if self.count % 10 == 0:
                grid = np.zeros((300, 300, 200), np.uint8)
                grid[(bag["ranges"] * 30).astype(int), 0, 0] = 1
                ctx.outputs.write("grid", {"cells": grid.tobytes()})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def site_survey(b):
    lidar = b.add(Lidar, name="lidar")
    voxels = b.add(Voxels, name="voxels")
    publisher = b.add(Publisher, name="publisher")
    b.connect(lidar.output("scan"), voxels.input("scan"))
    b.connect(voxels.output("grid"), publisher.input("data"))
