"""The translator does not return its connection for a rejected request, so its pool runs dry and it hangs."""

import asyncio
import random

from tatolab.stream import node, stream

CULPRIT = "translator"
CODE = "node_stuck"
HEAVY = False


@node(interval_ms=100)
class Requests:
    @node.output()
    def text(self): ...

    def process(self, ctx):
        ctx.outputs.write("text", {"id": ctx.time, "text": f"where is order {random.randrange(9999)}"})


@node(concurrency=4)
class Translator:
    @node.input(delivery_profile="ordered")
    def text(self): ...

    @node.output()
    def translated(self): ...

    async def setup(self, ctx):
        self.pool, self.count = asyncio.Semaphore(4), 0

    async def process(self, ctx):
        if bag := ctx.inputs.read("text"):
            await self.pool.acquire()
            self.count += 1
            rejected = self.count % 12 == 0
            await asyncio.sleep(0.05)
            if rejected:
                return
            ctx.outputs.write("translated", {"text": bag["text"][::-1]})
            self.pool.release()


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def chat_translate(b):
    requests = b.add(Requests, name="requests")
    translator = b.add(Translator, name="translator")
    publisher = b.add(Publisher, name="publisher")
    b.connect(requests.output("text"), translator.input("text"))
    b.connect(translator.output("translated"), publisher.input("data"))
