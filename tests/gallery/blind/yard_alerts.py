"""The alerts node reads an output of a stream whose name is misspelt, so it never gets a bag."""

import random

from tatolab.stream import node, stream

CULPRIT = "alerts"
CODE = "awaiting_remote"
HEAVY = False


@node
class Alerts:
    @node.input(delivery_profile="ordered")
    def motion(self): ...

    @node.output()
    def alert(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("motion"):
            ctx.outputs.write("alert", {"text": "motion in the yard", **bag})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@stream
def yard_alerts(b):
    alerts = b.add(Alerts, name="alerts")
    publisher = b.add(Publisher, name="publisher")
    imu = b.add(Imu, name="imu")
    b.connect(alerts.output("alert"), publisher.input("data"))
    b.connect(imu.output("imu"), publisher.input("data"))
    b.connect(b.remote_output("yard_wacther/detector/motion"), alerts.input("motion"))
