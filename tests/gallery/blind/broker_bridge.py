"""The bridge's first two tries to connect fail during setup, and it has run cleanly since the third."""

import asyncio
import random

from tatolab.stream import log, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Meter:
    @node.output()
    def power(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("power", {"watts": random.gauss(900, 30)})


@node
class Bridge:
    @node.input(delivery_profile="ordered")
    def power(self): ...

    @node.output()
    def acked(self): ...

    async def setup(self, ctx):
        for attempt in (1, 2):
            log.warn("connection refused, retrying", attempt=attempt)
            await asyncio.sleep(0.6)
        log.info("connected")

    async def process(self, ctx):
        if bag := ctx.inputs.read("power"):
            await asyncio.sleep(0.02)
            ctx.outputs.write("acked", {"watts": bag["watts"], "error": None, "retries": 0})


@node
class Audit:
    @node.input(delivery_profile="ordered")
    def acked(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("acked"):
            self.last = bag


@stream
def broker_bridge(b):
    meter = b.add(Meter, name="meter")
    bridge = b.add(Bridge, name="bridge")
    audit = b.add(Audit, name="audit")
    b.connect(meter.output("power"), bridge.input("power"))
    b.connect(bridge.output("acked"), audit.input("acked"))
