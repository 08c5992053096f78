"""The async LLM node makes a blocking call, so its eight calls never overlap and it drops requests."""

import random
import time

from tatolab.stream import node, stream

CULPRIT = "llm"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=100)
class Requests:
    @node.output()
    def text(self): ...

    def process(self, ctx):
        ctx.outputs.write("text", {"id": ctx.time, "text": f"where is order {random.randrange(9999)}"})


@node(concurrency=8)
class Llm:
    @node.input(delivery_profile="ordered")
    def text(self): ...

    @node.output()
    def answer(self): ...

    async def process(self, ctx):
        if bag := ctx.inputs.read("text"):
            time.sleep(0.4)
            ctx.outputs.write("answer", {"id": bag["id"], "text": bag["text"].upper()})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def support_bot(b):
    requests = b.add(Requests, name="requests")
    llm = b.add(Llm, name="llm")
    publisher = b.add(Publisher, name="publisher")
    b.connect(requests.output("text"), llm.input("text"))
    b.connect(llm.output("answer"), publisher.input("data"))
