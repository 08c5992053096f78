"""Nodes that many tests share. Each project gets a copy."""

import time

from tatolab.stream import node


def pattern(index, width, height):
    """Pixels that differ by frame, place and channel."""
    import numpy

    return numpy.random.default_rng(index).integers(0, 256, (height, width, 4), dtype=numpy.uint8)


@node(interval_ms=5)
class Ticker:
    """Sends {"i": 0}, {"i": 1}, … with `padding` bytes each, and finishes after `limit`."""

    def __init__(self, config):
        self.padding = bytes(config.get("padding", 0))
        self.limit = config.get("limit")
        self.index = 0

    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", {"i": self.index, "padding": self.padding})
        self.index += 1
        if self.index == self.limit:
            ctx.finish()


@node(interval_ms=0)
class Flood(Ticker):
    """A Ticker that does not pause."""


@node(interval_ms=20)
class Noise:
    """Sends `pattern(i, width, height)` as frame i."""

    def __init__(self, config):
        self.size = config.get("width", 32), config.get("height", 24)
        self.index = 0

    @node.output()
    def out(self): ...

    def setup(self, ctx):
        pattern(0, 1, 1)  # imports numpy before the stream starts

    def process(self, ctx):
        frame = ctx.new_frame(*self.size)
        with frame.cpu() as pixels:
            pixels[:] = pattern(self.index, *self.size)
        ctx.outputs.write("out", frame.to_bag() | {"i": self.index})
        self.index += 1


@node
class Forward:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (bag := ctx.inputs.read("inp")) is not None:
            ctx.outputs.write("out", bag)


@node
class Drain:
    """Reads a bag a call, then pauses for `pause` seconds. With `file`, it notes each "i" there."""

    def __init__(self, config):
        self.pause = config.get("pause", 0)
        self.file = open(config["file"], "a", buffering=1) if "file" in config else None  # noqa: SIM115

    @node.input(delivery_profile="ordered")
    def inp(self): ...

    def process(self, ctx):
        bag = ctx.inputs.read("inp")
        if bag is not None and self.file:
            self.file.write(f"{bag['i']}\n")
        if self.pause:
            time.sleep(self.pause)
