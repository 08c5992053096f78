"""Calls take about half a second and finish out of order, but enough overlap to keep up."""

import asyncio
import random

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=100)
class Requests:
    @node.output()
    def text(self): ...

    def process(self, ctx):
        ctx.outputs.write("text", {"id": ctx.time, "text": f"where is order {random.randrange(9999)}"})


@node(concurrency=16)
class Llm:
    @node.input(delivery_profile="ordered")
    def text(self): ...

    @node.output()
    def answer(self): ...

    async def process(self, ctx):
        if bag := ctx.inputs.read("text"):
            await asyncio.sleep(random.uniform(0.3, 0.7))
            ctx.outputs.write("answer", {"id": bag["id"], "text": bag["text"].title()})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def faq_service(b):
    requests = b.add(Requests, name="requests")
    llm = b.add(Llm, name="llm")
    publisher = b.add(Publisher, name="publisher")
    b.connect(requests.output("text"), llm.input("text"))
    b.connect(llm.output("answer"), publisher.input("data"))
