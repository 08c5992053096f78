"""The gateway hands over 80 readings every 3 s, which fit the queue and are worked off in under a second."""

import random
import threading
import time

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(execution="manual")
class Gateway:
    @node.output()
    def reading(self): ...

    def start(self, ctx):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, args=(ctx,), daemon=True)
        self.thread.start()

    def stop(self, ctx):
        self.done.set()
        self.thread.join(1)

    def run(self, ctx):
        while not self.done.wait(3):
            for sensor in range(80):
                ctx.outputs.write("reading", {"sensor": sensor, "raw": random.randint(200, 800)})


@node
class Calibrate:
    @node.input(delivery_profile="ordered", capacity=128)
    def reading(self): ...

    @node.output()
    def value(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("reading"):
            time.sleep(0.008)
            ctx.outputs.write("value", {"sensor": bag["sensor"], "moisture": bag["raw"] / 1024})


@node
class Irrigation:
    @node.input(delivery_profile="ordered", capacity=128)
    def value(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("value"):
            self.last = bag


@stream
def lora_gateway(b):
    gateway = b.add(Gateway, name="gateway")
    calibrate = b.add(Calibrate, name="calibrate")
    irrigation = b.add(Irrigation, name="irrigation")
    b.connect(gateway.output("reading"), calibrate.input("reading"))
    b.connect(calibrate.output("value"), irrigation.input("value"))
