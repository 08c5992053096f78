"""The database's worker dies inside a future at its 60th row, and the node goes on reading but stores nothing."""

import asyncio
import random

from tatolab.stream import node, stream

CULPRIT = "database"
CODE = "node_silent"
HEAVY = False


@node(interval_ms=80)
class Probe:
    @node.output()
    def reading(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("reading", {"seq": self.count, "celsius": None if self.count == 60 else random.gauss(4, 0.2)})


@node
class Database:
    @node.input(delivery_profile="ordered")
    def reading(self): ...

    @node.output()
    def stored(self): ...

    async def start(self, ctx):
        self.rows = asyncio.Queue()
        self.worker = asyncio.create_task(self.store(ctx))

    async def store(self, ctx):
        while True:
            row = await self.rows.get()
            await asyncio.sleep(0.01)
            ctx.outputs.write("stored", {"seq": row["seq"], "celsius": round(row["celsius"], 1)}, ctx.time)

    async def process(self, ctx):
        if bag := ctx.inputs.read("reading"):
            self.rows.put_nowait(bag)


@node
class Dashboard:
    @node.input(delivery_profile="ordered")
    def stored(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("stored"):
            self.last = bag


@stream
def cold_chain(b):
    probe = b.add(Probe, name="probe")
    database = b.add(Database, name="database")
    dashboard = b.add(Dashboard, name="dashboard")
    b.connect(probe.output("reading"), database.input("reading"))
    b.connect(database.output("stored"), dashboard.input("stored"))
