"""The alarm output stays silent since no impact happens, while the status output flows."""

import random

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
class Impact:
    """Raises an alarm on an impact, and reports the load all the time."""

    @node.input(delivery_profile="ordered")
    def imu(self): ...

    @node.output()
    def alarm(self): ...

    @node.output()
    def status(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("imu"):
            ctx.outputs.write("status", {"g": bag["accel"] / 9.81})
            if bag["accel"] > 30:
                ctx.outputs.write("alarm", bag)


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def crash_sensor(b):
    imu = b.add(Imu, name="imu")
    impact = b.add(Impact, name="impact")
    publisher = b.add(Publisher, name="publisher")
    pager = b.add(Publisher, name="pager")
    b.connect(imu.output("imu"), impact.input("imu"))
    b.connect(impact.output("status"), publisher.input("data"))
    b.connect(impact.output("alarm"), pager.input("data"))
