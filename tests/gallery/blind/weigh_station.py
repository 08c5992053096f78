"""The scale's reader thread ends silently at the first bad line, and the node runs on sending nothing."""

import itertools
import random
import threading
import time

from tatolab.stream import node, stream

CULPRIT = "scale"
CODE = "source_silent"
HEAVY = False


@node(execution="manual")
class Scale:
    @node.output()
    def weight(self): ...

    def start(self, ctx):
        threading.Thread(target=self.read, args=(ctx,), daemon=True).start()

    def read(self, ctx):
        try:
            for n in itertools.count():
                line = "OVER" if n == 100 else f"{random.gauss(12, 0.2):.2f}"
                ctx.outputs.write("weight", {"kg": float(line)})
                time.sleep(0.05)
        except ValueError:
            pass


@node
class Tare:
    @node.input(delivery_profile="ordered")
    def weight(self): ...

    @node.output()
    def net(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("weight"):
            ctx.outputs.write("net", {"kg": bag["kg"] - 0.4})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def weigh_station(b):
    scale = b.add(Scale, name="scale")
    tare = b.add(Tare, name="tare")
    publisher = b.add(Publisher, name="publisher")
    b.connect(scale.output("weight"), tare.input("weight"))
    b.connect(tare.output("net"), publisher.input("data"))
