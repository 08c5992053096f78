"""The enforcer logs a warning for each speeding car, which is its job and no fault of the stream."""

import random

from tatolab.stream import log, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=250)
class Radar:
    @node.output()
    def car(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("car", {"car": self.count, "kmh": random.gauss(49, 8)})


@node
class Enforcer:
    @node.input(delivery_profile="ordered")
    def car(self): ...

    @node.output()
    def ticket(self): ...

    def process(self, ctx):
        if (bag := ctx.inputs.read("car")) and bag["kmh"] > 52:
            log.warn("vehicle over the limit", kmh=round(bag["kmh"]))
            ctx.outputs.write("ticket", bag)


@node
class Office:
    @node.input(delivery_profile="ordered")
    def ticket(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("ticket"):
            self.last = bag


@stream
def speed_watch(b):
    radar = b.add(Radar, name="radar")
    enforcer = b.add(Enforcer, name="enforcer")
    office = b.add(Office, name="office")
    b.connect(radar.output("car"), enforcer.input("car"))
    b.connect(enforcer.output("ticket"), office.input("ticket"))
