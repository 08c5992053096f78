"""The cluster node takes the minimum of an empty selection on about a third of the scans, and raises."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "clusters"
CODE = "node_raising"
HEAVY = False


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node
class Clusters:
    @node.input(delivery_profile="ordered")
    def scan(self): ...

    @node.output()
    def nearest(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            ahead = bag["ranges"][170:190]
            ctx.outputs.write("nearest", {"metres": float(ahead[ahead < 0.9].min())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def aisle_robot(b):
    lidar = b.add(Lidar, name="lidar")
    clusters = b.add(Clusters, name="clusters")
    publisher = b.add(Publisher, name="publisher")
    b.connect(lidar.output("scan"), clusters.input("scan"))
    b.connect(clusters.output("nearest"), publisher.input("data"))
