"""The shuttle is parked, so its commands are steady zeros, and its battery reports only every 10 s."""

import random

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=40)
class Joystick:
    @node.output()
    def axes(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("axes", {"forward": random.gauss(0, 0.005), "turn": random.gauss(0, 0.005)})


@node(interval_ms=10000)
class Battery:
    @node.output()
    def charge(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("charge", {"percent": 87 - self.count * 0.01})


@node
class Drive:
    @node.input(delivery_profile="ordered")
    def axes(self): ...

    @node.input(delivery_profile="newest")
    def charge(self): ...

    @node.output()
    def wheels(self): ...

    limit = 1.0

    def process(self, ctx):
        if charge := ctx.inputs.read("charge"):
            self.limit = 1.0 if charge["percent"] > 20 else 0.3
        if bag := ctx.inputs.read("axes"):
            ctx.outputs.write("wheels", {key: v * self.limit if abs(v) > 0.05 else 0.0 for key, v in bag.items()})


@node
class Motors:
    @node.input(delivery_profile="newest")
    def wheels(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("wheels"):
            self.last = bag


@stream
def parked_shuttle(b):
    joystick = b.add(Joystick, name="joystick")
    battery = b.add(Battery, name="battery")
    drive = b.add(Drive, name="drive")
    motors = b.add(Motors, name="motors")
    b.connect(joystick.output("axes"), drive.input("axes"))
    b.connect(battery.output("charge"), drive.input("charge"))
    b.connect(drive.output("wheels"), motors.input("wheels"))
