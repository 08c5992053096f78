"""The altimeter should tick at 100 Hz but blocks for 70 ms in each read, and misses most ticks."""

import random
import time

from tatolab.stream import node, stream

CULPRIT = "altimeter"
CODE = "below_rate"
HEAVY = False


@node(interval_ms=10)
class Altimeter:
    @node.output()
    def height(self): ...

    def process(self, ctx):
        time.sleep(0.07)
        ctx.outputs.write("height", {"metres": random.gauss(2, 0.02)})


@node
class Pid:
    @node.input(delivery_profile="newest")
    def height(self): ...

    @node.output()
    def thrust(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("height"):
            ctx.outputs.write("thrust", {"thrust": 0.5 + 2 - bag["metres"]})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def drone_hover(b):
    altimeter = b.add(Altimeter, name="altimeter")
    pid = b.add(Pid, name="pid")
    publisher = b.add(Publisher, name="publisher")
    b.connect(altimeter.output("height"), pid.input("height"))
    b.connect(pid.output("thrust"), publisher.input("data"))
