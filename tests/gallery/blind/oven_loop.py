"""The oven and its thermostat form a cycle, which the oven's own clock paces."""

import random

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(execution="continuous", interval_ms=50)
class Oven:
    @node.input(delivery_profile="newest")
    def power(self): ...

    @node.output()
    def temperature(self): ...

    celsius, watts = 170.0, 0.0

    def process(self, ctx):
        if bag := ctx.inputs.read("power"):
            self.watts = bag["watts"]
        self.celsius += self.watts * 0.002 - 0.3 + random.gauss(0, 0.05)
        ctx.outputs.write("temperature", {"celsius": self.celsius}, ctx.time)


@node
class Thermostat:
    @node.input(delivery_profile="newest")
    def temperature(self): ...

    @node.output()
    def power(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("temperature"):
            ctx.outputs.write("power", {"watts": max(0.0, 50 * (183 - bag["celsius"])), "target": 180})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def oven_loop(b):
    oven = b.add(Oven, name="oven")
    thermostat = b.add(Thermostat, name="thermostat")
    publisher = b.add(Publisher, name="publisher")
    b.connect(oven.output("temperature"), thermostat.input("temperature"))
    b.connect(thermostat.output("power"), oven.input("power"))
    b.connect(oven.output("temperature"), publisher.input("data"))
