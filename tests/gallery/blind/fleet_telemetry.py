"""The signer renews its token with a blocking call every 4 s, and all its traffic stops for 1.5 s."""

import asyncio
import hashlib
import json
import os
import random
import time

from tatolab.stream import node, stream

CULPRIT = "signer"
CODE = "node_stalls"
HEAVY = False


@node(interval_ms=40)
class Bus:
    @node.output()
    def reading(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("reading", {"speed": random.gauss(14, 1), "seq": self.count})


@node
class Signer:
    @node.input(delivery_profile="ordered", capacity=256)
    def reading(self): ...

    @node.output()
    def signed(self): ...

    def start(self, ctx):
        self.key, self.expires = os.urandom(16), time.monotonic() + 2.5

    def renew(self):
        time.sleep(1.5)
        self.key, self.expires = os.urandom(16), time.monotonic() + 2.5

    async def process(self, ctx):
        if bag := ctx.inputs.read("reading"):
            if time.monotonic() > self.expires:
                self.renew()
            await asyncio.sleep(0.005)
            ctx.outputs.write("signed", {**bag, "mac": hashlib.sha1(self.key + repr(bag).encode()).hexdigest()})


@node
class Packer:
    @node.input(delivery_profile="ordered", capacity=256)
    def signed(self): ...

    @node.output()
    def packet(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("signed"):
            ctx.outputs.write("packet", {"body": json.dumps(bag)})


@node
class Modem:
    @node.input(delivery_profile="ordered", capacity=256)
    def packet(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packet"):
            self.last = bag


@stream
def fleet_telemetry(b):
    bus = b.add(Bus, name="bus")
    signer = b.add(Signer, name="signer")
    packer = b.add(Packer, name="packer")
    modem = b.add(Modem, name="modem")
    b.connect(bus.output("reading"), signer.input("reading"))
    b.connect(signer.output("signed"), packer.input("signed"))
    b.connect(packer.output("packet"), modem.input("packet"))
