"""The calibration node sends one bag and finishes, and the rest runs on with it."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node
class Correct:
    @node.input(delivery_profile="ordered")
    def scan(self): ...

    @node.input(delivery_profile="ordered")
    def offset(self): ...

    @node.output()
    def corrected(self): ...

    metres = 0.0

    def process(self, ctx):
        if bag := ctx.inputs.read("offset"):
            self.metres = bag["metres"]
        if bag := ctx.inputs.read("scan"):
            ctx.outputs.write("corrected", {"ranges": bag["ranges"] - self.metres})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@node
class Calibration:
    @node.output()
    def offset(self): ...

    def process(self, ctx):
        ctx.outputs.write("offset", {"metres": 0.03})
        ctx.finish()


@stream
def range_calibrated(b):
    lidar = b.add(Lidar, name="lidar")
    correct = b.add(Correct, name="correct")
    publisher = b.add(Publisher, name="publisher")
    calibration = b.add(Calibration, name="calibration")
    b.connect(lidar.output("scan"), correct.input("scan"))
    b.connect(correct.output("corrected"), publisher.input("data"))
    b.connect(calibration.output("offset"), correct.input("offset"))
