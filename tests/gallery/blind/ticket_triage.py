"""The classifier catches a JSON error on every reply, logs nothing, and sends the error on as its result."""

import asyncio
import json

from tatolab.stream import node, stream

CULPRIT = "classifier"
CODE = "sends_errors"
HEAVY = False


@node(interval_ms=200)
class Inbox:
    @node.output()
    def ticket(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("ticket", {"id": self.count, "text": f"Where is order {self.count}?"})


@node(concurrency=4)
class Classifier:
    @node.input(delivery_profile="ordered")
    def ticket(self): ...

    @node.output()
    def result(self): ...

    async def ask(self, text):
        await asyncio.sleep(0.3)
        return 'Sure! {"label": "shipping"}'

    async def process(self, ctx):
        if bag := ctx.inputs.read("ticket"):
            try:
                result = {"label": json.loads(await self.ask(bag["text"]))["label"], "error": None}
            except Exception as error:
                result = {"label": None, "error": f"{type(error).__name__}: {error}"}
            ctx.outputs.write("result", {"id": bag["id"], **result})


@node
class Router:
    @node.input(delivery_profile="ordered")
    def result(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("result"):
            self.last = bag


@stream
def ticket_triage(b):
    inbox = b.add(Inbox, name="inbox")
    classifier = b.add(Classifier, name="classifier")
    router = b.add(Router, name="router")
    b.connect(inbox.output("ticket"), classifier.input("ticket"))
    b.connect(classifier.output("result"), router.input("result"))
