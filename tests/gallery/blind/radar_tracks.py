"""The decoder passes on the packet's time in milliseconds as a timestamp in nanoseconds."""

import random

from tatolab.stream import node, stream

CULPRIT = "decoder"
CODE = "bad_timestamps"
HEAVY = False


@node(interval_ms=50)
class Radar:
    @node.output()
    def packet(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("packet", {"time_ms": ctx.time // 1_000_000, "raw": random.randint(900, 1100)})


@node
class Decoder:
    @node.input(delivery_profile="ordered")
    def packet(self): ...

    @node.output()
    def target(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packet"):
            ctx.outputs.write("target", {"metres": bag["raw"] / 50}, bag["time_ms"])


@node
class Smoother:
    @node.input(delivery_profile="ordered")
    def target(self): ...

    @node.output()
    def track(self): ...

    metres = 20.0

    def process(self, ctx):
        if bag := ctx.inputs.read("target"):
            self.metres += 0.2 * (bag["metres"] - self.metres)
            ctx.outputs.write("track", {"metres": self.metres})


@node
class Cruise:
    @node.input(delivery_profile="ordered")
    def track(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("track"):
            self.last = bag


@stream
def radar_tracks(b):
    radar = b.add(Radar, name="radar")
    decoder = b.add(Decoder, name="decoder")
    smoother = b.add(Smoother, name="smoother")
    cruise = b.add(Cruise, name="cruise")
    b.connect(radar.output("packet"), decoder.input("packet"))
    b.connect(decoder.output("target"), smoother.input("target"))
    b.connect(smoother.output("track"), cruise.input("track"))
