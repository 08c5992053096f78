"""The attitude filter takes the arccosine of a value over 1, and the NaN stays in its state for good."""

import random

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "attitude"
CODE = "not_a_number"
HEAVY = False


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@node
class Attitude:
    @node.input(delivery_profile="ordered")
    def imu(self): ...

    @node.output()
    def pose(self): ...

    def setup(self, ctx):
        self.pitch = 0.0
        np.seterr(all="ignore")

    def process(self, ctx):
        if bag := ctx.inputs.read("imu"):
            self.pitch = 0.98 * (self.pitch + bag["gyro"] * 0.02) + 0.02 * np.arccos(bag["accel"] / 9.9)
            ctx.outputs.write("pose", {"pitch": self.pitch})


@node
class Controller:
    @node.input(delivery_profile="newest")
    def pose(self): ...

    @node.output()
    def command(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("pose"):
            ctx.outputs.write("command", {"torque": -4 * bag["pitch"]})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def balance_bot(b):
    imu = b.add(Imu, name="imu")
    attitude = b.add(Attitude, name="attitude")
    controller = b.add(Controller, name="controller")
    publisher = b.add(Publisher, name="publisher")
    b.connect(imu.output("imu"), attitude.input("imu"))
    b.connect(attitude.output("pose"), controller.input("pose"))
    b.connect(controller.output("command"), publisher.input("data"))
