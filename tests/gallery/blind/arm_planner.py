"""The planner never reads its input of scans, which overflows while it plans blind."""

import random

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "planner"
CODE = "input_unread"
HEAVY = False


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@node(execution="continuous", interval_ms=50)
class Planner:
    @node.input(delivery_profile="ordered")
    def imu(self): ...

    @node.input(delivery_profile="ordered")
    def scan(self): ...

    @node.output()
    def command(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("imu"):
            ctx.outputs.write("command", {"turn": -bag["gyro"]})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@node(interval_ms=100)
class Lidar:
    @node.output()
    def scan(self): ...

    def process(self, ctx):
        ctx.outputs.write("scan", {"ranges": np.random.uniform(0.5, 8, 360).astype("f4")})


@stream
def arm_planner(b):
    imu = b.add(Imu, name="imu")
    planner = b.add(Planner, name="planner")
    publisher = b.add(Publisher, name="publisher")
    lidar = b.add(Lidar, name="lidar")
    b.connect(imu.output("imu"), planner.input("imu"))
    b.connect(planner.output("command"), publisher.input("data"))
    b.connect(lidar.output("scan"), planner.input("scan"))
