"""The driver polls its input in a loop with no sleep, and burns a core on ten bags a second."""

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "driver"
CODE = "cpu_hog"
HEAVY = True


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@node(execution="continuous")
class Driver:
    @node.input(delivery_profile="newest")
    def scan(self): ...

    @node.output()
    def status(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("scan"):
            ctx.outputs.write("status", {"speed": float(bag["ranges"].min())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def motor_link(b):
    lidar = b.add(Lidar, name="lidar")
    driver = b.add(Driver, name="driver")
    publisher = b.add(Publisher, name="publisher")
    b.connect(lidar.output("scan"), driver.input("scan"))
    b.connect(driver.output("status"), publisher.input("data"))
