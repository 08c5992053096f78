"""The database commits each row alone, and its lossless links hold the whole chain back."""

import random
import time

from tatolab.stream import node, stream

CULPRIT = "database"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@node
class Calibrate:
    @node.input(delivery_profile="lossless")
    def imu(self): ...

    @node.output()
    def rows(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("imu"):
            ctx.outputs.write("rows", {**bag, "accel": bag["accel"] - 9.81})


@node
class Database:
    @node.input(delivery_profile="lossless")
    def rows(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("rows"):
            self.last = bag
            time.sleep(0.08)


@stream
def flight_log(b):
    imu = b.add(Imu, name="imu")
    calibrate = b.add(Calibrate, name="calibrate")
    database = b.add(Database, name="database")
    b.connect(imu.output("imu"), calibrate.input("imu"))
    b.connect(calibrate.output("rows"), database.input("rows"))
