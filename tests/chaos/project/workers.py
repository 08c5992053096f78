"""Nodes that have replicas, await, take config live or hear from scripts. A save raises the EDITION of some."""

import json
import os
import time
from typing import TypedDict

from cargo import Tally, array_is_whole, is_whole, pixels_of
from nodes import RECORDS, Checker, Relay, Sender, complain

from tatolab.stream import VideoFrame, node


class Tuning(TypedDict, total=False):
    name: str
    revision: int
    frames: bool
    gain: int


class Tuned:
    """Each process leaves the config and the code that it uses in a file."""

    def __init__(self, config: Tuning):
        super().__init__(config)
        self.use(config)

    def use(self, config):
        self.config = config
        with open(draft := f"{RECORDS}/{os.getpid()}.draft", "w") as file:
            json.dump({"config": config, "edition": self.EDITION}, file)
        os.rename(draft, f"{RECORDS}/{os.getpid()}.uses")

    def check_config(self, ctx):
        if ctx.config != self.config:
            complain(f"a node was given {self.config}, and its `ctx.config` is {ctx.config}")


class Live(Tuned):
    def on_config(self, ctx, config):
        self.use(config)


def check_cargo(bag, who):
    has_wrong_pixels = "surface_id" in bag and bytes(memoryview(VideoFrame.from_bag(bag))) != pixels_of(bag["number"])
    if has_wrong_pixels or not is_whole(bag) or not array_is_whole(bag):
        complain(f"{who}: bag {bag['turn']} has wrong bytes")


@node
class Passer:
    """Passes each bag on as it is. Some take longer, so that replicas overtake each other."""

    def __init__(self, config):
        self.name = config["name"]

    @node.input(delivery_profile="lossless")
    def lossless(self): ...

    @node.output()
    def out(self): ...

    def pass_on(self, ctx, bag):
        self.check_config(ctx)
        check_cargo(bag, self.name)
        ctx.outputs.write("out", bag)


def delay_of(bag):
    return 0.04 if bag["number"] % 17 == 0 else 0.004 * (bag["number"] % 4)


@node(interval_ms=10)
class Dial(Live, Sender):
    EDITION = 0

    def process(self, ctx):
        self.check_config(ctx)
        super().process(ctx)


@node
class Replica(Live, Passer):
    EDITION = 0

    def process(self, ctx):
        if bag := ctx.inputs.read("lossless"):
            time.sleep(delay_of(bag))
            self.pass_on(ctx, bag)


@node
class AsyncReplica(Tuned, Passer):
    EDITION = 0

    async def process(self, ctx):
        import asyncio

        if bag := ctx.inputs.read("lossless"):
            await asyncio.sleep(delay_of(bag) / 2)
            self.pass_on(ctx, bag)


@node(concurrency=4)
class Juggler(Live, Relay):
    """Passes each bag on later, from its call or from a task. Meanwhile only that holds the bag's frame."""

    EDITION = 0
    in_the_air = 0

    async def process(self, ctx):
        self.check_config(ctx)
        self.caught = []
        super().process(ctx)
        for bag in self.caught:
            if bag["number"] % 2:
                ctx.spawn(self.throw(ctx, bag))
            else:
                await self.throw(ctx, bag)

    def pass_on(self, ctx, bag):
        self.in_the_air += 1
        self.caught.append(bag)

    async def throw(self, ctx, bag):
        import asyncio

        await asyncio.sleep(2 * delay_of(bag))
        self.outlet.send(ctx, bag)
        self.in_the_air -= 1

    async def stop(self, ctx):
        if self.in_the_air:
            complain(f"{self.name} was stopped with {self.in_the_air} bags not yet passed on")
        super().stop(ctx)


@node
class Clerk(Tuned, Checker):
    """Also checks and counts what scripts send, and shows it to those that subscribe."""

    EDITION = 0

    @node.input(delivery_profile="lossless")
    def letters(self): ...

    @node.output()
    def copies(self): ...

    def process(self, ctx):
        self.check_config(ctx)
        super().process(ctx)
        if bag := ctx.inputs.read("letters"):
            tally = Tally.open(f"{RECORDS}/{bag['script']}.delivered")
            if bag["turn"] <= tally[Tally.LAST]:
                complain(f"{bag['script']}: bag {bag['turn']} came after bag {tally[Tally.LAST]}")
            check_cargo(bag, bag["script"])
            tally[Tally.LAST] = bag["turn"]
            tally[Tally.BAGS] += 1
            ctx.outputs.write("copies", bag)
