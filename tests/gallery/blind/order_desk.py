"""The notifier starts a thread for each request, and each waits for ever for an acknowledgement."""

import random
import threading

from tatolab.stream import node, stream

CULPRIT = "notifier"
CODE = "leak"
HEAVY = False


@node(interval_ms=100)
class Requests:
    @node.output()
    def text(self): ...

    def process(self, ctx):
        ctx.outputs.write("text", {"id": ctx.time, "text": f"where is order {random.randrange(9999)}"})


@node
class Notifier:
    @node.input(delivery_profile="ordered")
    def text(self): ...

    @node.output()
    def sent(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("text"):
            threading.Thread(target=threading.Event().wait, daemon=True).start()
            ctx.outputs.write("sent", {"id": bag["id"]})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def order_desk(b):
    requests = b.add(Requests, name="requests")
    notifier = b.add(Notifier, name="notifier")
    publisher = b.add(Publisher, name="publisher")
    b.connect(requests.output("text"), notifier.input("text"))
    b.connect(notifier.output("sent"), publisher.input("data"))
