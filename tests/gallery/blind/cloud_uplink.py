"""The packer never empties its batch, so each bag repeats all earlier scans and grows without end."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "packer"
CODE = "leak"
HEAVY = False


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node
class Packer:
    @node.input(delivery_profile="ordered")
    def scan(self): ...

    @node.output()
    def batch(self): ...

    def setup(self, ctx):
        self.batch = []

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            self.batch.append(bag["ranges"])
            if len(self.batch) % 2 == 0:
                ctx.outputs.write("batch", {"scans": np.stack(self.batch)})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def cloud_uplink(b):
    lidar = b.add(Lidar, name="lidar")
    packer = b.add(Packer, name="packer")
    publisher = b.add(Publisher, name="publisher")
    b.connect(lidar.output("scan"), packer.input("scan"))
    b.connect(packer.output("batch"), publisher.input("data"))
