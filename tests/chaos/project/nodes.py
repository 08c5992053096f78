"""Nodes that send, pass on and check cargo. They import no numpy, so a restart is cheap."""

import collections
import os
import time

from cargo import Tally, checksum, data_of, is_whole, pixels_of, size_of

from tatolab.stream import VideoFrame, log, node

RECORDS = os.environ["CHAOS_RECORDS"]


def complain(text):
    with open(f"{RECORDS}/complaints", "a") as file:
        file.write(f"{text}\n")


class Outlet:
    """Stamps each bag with its turn, which rises through every restart, and with the process that sent it."""

    def __init__(self, name):
        self.tally = Tally.open(f"{RECORDS}/{name}.sent")
        self.life = time.monotonic_ns()

    def next_turn(self):
        return self.tally[Tally.LAST] + 1

    def send(self, ctx, bag):
        self.tally[Tally.LAST] += 1
        bag.update(turn=self.tally[Tally.LAST], life=self.life)
        ctx.outputs.write("out", bag | {"checksum": checksum(bag)})


@node(interval_ms=10)
class Sender:
    """Sends `burst` bags a call, with `frames` each naming a frame."""

    def __init__(self, config):
        self.outlet = Outlet(config["name"])

    @node.output()
    def out(self): ...

    def process(self, ctx):
        for _ in range(ctx.config.get("burst", 1)):
            number = self.outlet.next_turn()
            bag = {"number": number, "data": data_of(number)}
            if ctx.config.get("frames"):
                frame = ctx.new_frame(*size_of(number))
                memoryview(frame).cast("B")[:] = pixels_of(number)
                bag |= frame.to_bag()
            self.outlet.send(ctx, bag)


@node
class Checker:
    """Checks all that it reads, on an input named after each profile. With `pause` it falls behind."""

    def __init__(self, config):
        self.name = config["name"]
        self.tallies = {}
        self.lives = {}
        self.held = collections.deque()

    @node.input(delivery_profile="lossless")
    def lossless(self): ...

    @node.input(delivery_profile="ordered")
    def ordered(self): ...

    @node.input(delivery_profile="newest")
    def newest(self): ...

    def process(self, ctx):
        for port in ("lossless", "ordered", "newest"):
            bag, source = ctx.inputs.read_from_inbound_link(port)
            if bag is not None:
                self.check(bag, f"{source} to {self.name}", port == "lossless")
                self.pass_on(ctx, bag)
        if pause := ctx.config.get("pause"):
            time.sleep(pause)

    def pass_on(self, ctx, bag): ...

    def check(self, bag, link, is_lossless):
        if link not in self.tallies:
            self.tallies[link] = Tally.open(f"{RECORDS}/{link.replace('/', '.')}.read")
        tally = self.tallies[link]
        last, turn = tally[Tally.LAST], bag["turn"]
        if not is_whole(bag):
            complain(f"{link}: bag {turn} has wrong bytes")
        if turn <= last:
            complain(f"{link}: bag {turn} came after bag {last}")
        if is_lossless and self.lives.get(link) == bag["life"]:
            if turn != last + 1:
                complain(f"{link}: the lossless link went from bag {last} to bag {turn}")
            tally[Tally.LOSSLESS] += 1
        if "surface_id" in bag:
            self.check_frame(bag, link)
            tally[Tally.FRAMES] += 1
        self.lives[link] = bag["life"]
        tally[Tally.LAST] = turn
        tally[Tally.BAGS] += 1

    def check_frame(self, bag, link):
        """Looks at each frame twice: as it comes, and after holding it while others came."""
        self.held.append((VideoFrame.from_bag(bag), bag["number"]))
        for frame, number in [self.held[-1], *([self.held.popleft()] if len(self.held) > 2 else [])]:
            if (frame.width, frame.height) != size_of(number) or bytes(memoryview(frame)) != pixels_of(number):
                complain(f"{link}: frame {number}, {frame.surface_id}, has wrong pixels")


@node
class Relay(Checker):
    """Passes on each bag, and so the frame that it names."""

    def __init__(self, config):
        super().__init__(config)
        self.outlet = Outlet(self.name)

    @node.output()
    def out(self): ...

    def pass_on(self, ctx, bag):
        self.outlet.send(ctx, bag)


@node
class Parent(Checker):
    """Has a child, which has to die with it."""

    def setup(self, ctx):
        os.posix_spawnp("sleep", ["sleep", "infinity"], os.environ)


@node
class Still:
    """Checks that a still picture stays as it was."""

    first = None

    @node.input(delivery_profile="newest")
    def newest(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("newest", into=VideoFrame):
            self.first = self.first or bytes(memoryview(frame))
            if bytes(memoryview(frame)) != self.first:
                complain(f"the still picture changed in {frame.surface_id}")


@node(interval_ms=20)
class Grumbler:
    """Logs, prints and raises, never twice in the same words."""

    calls = 0

    def process(self, ctx):
        self.calls += 1
        log.info(f"call {self.calls}", calls=self.calls, sample=[0.5, b"bytes", {"url": "rtsp://me:word@camera"}])
        print("printed in call", self.calls)
        if self.calls % 5 == 0:
            raise ValueError(f"raised on purpose in call {self.calls}")
