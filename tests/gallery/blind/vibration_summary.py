"""The summary node turns a hundred readings into one bag, and loses none."""

import random

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@node
class Summary:
    @node.input(delivery_profile="ordered", capacity=64)
    def imu(self): ...

    @node.output()
    def summary(self): ...

    def setup(self, ctx):
        self.values = []

    def process(self, ctx):
        self.values += [bag["accel"] for bag in ctx.inputs.read_all("imu")]
        if len(self.values) >= 100:
            ctx.outputs.write("summary", {"rms": float(np.std(self.values))})
            self.values.clear()


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def vibration_summary(b):
    imu = b.add(Imu, name="imu")
    summary = b.add(Summary, name="summary")
    publisher = b.add(Publisher, name="publisher")
    b.connect(imu.output("imu"), summary.input("imu"))
    b.connect(summary.output("summary"), publisher.input("data"))
