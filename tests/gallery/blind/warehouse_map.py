"""The mapper saves its map inside process every few seconds, and stalls for 2 s each time."""

import random
import time

from tatolab.stream import node, stream

CULPRIT = "mapper"
CODE = "node_stalls"
HEAVY = False


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@node
class Mapper:
    @node.input(delivery_profile="ordered")
    def imu(self): ...

    @node.output()
    def pose(self): ...

    count = 0

    def process(self, ctx):
        if bag := ctx.inputs.read("imu"):
            self.count += 1
            if self.count % 120 == 0:
                self.save()
            ctx.outputs.write("pose", {"turn": bag["gyro"] * 0.02})

    def save(self):
        time.sleep(2)


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def warehouse_map(b):
    imu = b.add(Imu, name="imu")
    mapper = b.add(Mapper, name="mapper")
    publisher = b.add(Publisher, name="publisher")
    b.connect(imu.output("imu"), mapper.input("imu"))
    b.connect(mapper.output("pose"), publisher.input("data"))
