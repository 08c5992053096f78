"""Nodes that send, pass on and check cargo. They import no numpy, so a restart is cheap."""

import collections
import json
import os
import time

from cargo import Tally, checksum, data_of, is_whole, pixels_of, size_of

from tatolab.stream import VideoFrame, log, node

RECORDS = os.environ["CHAOS_RECORDS"]


def note(name, line):
    with open(f"{RECORDS}/{name}", "a") as file:
        file.write(f"{line}\n")


def complain(text):
    note("complaints", text)


class Outlet:
    """Stamps each bag with its turn, which rises through every restart, and with the process that sent it."""

    def __init__(self, name):
        self.tally = Tally.open(f"{RECORDS}/{name}.sent")
        self.life = time.monotonic_ns()
        if self.tally[Tally.STEP] == Tally.WRITING:
            note(f"{name}.doubts", self.tally[Tally.LAST])
            self.tally[Tally.STEP] = Tally.IDLE

    def next_turn(self):
        return self.tally[Tally.LAST] + 1

    def send(self, ctx, bag):
        bag.update(turn=self.next_turn(), life=self.life)
        bag["checksum"] = checksum(bag)
        self.tally[Tally.STEP] = Tally.WRITING
        self.tally[Tally.LAST] += 1
        ctx.outputs.write("out", bag)
        self.tally[Tally.STEP] = Tally.IDLE

    def send_new(self, ctx, padded_size=0):
        number = self.next_turn()
        bag = {"number": number, "data": data_of(number)}
        if padded_size:
            bag["padding"] = bytes(padded_size - len(bag["data"]))
        if ctx.config.get("frames"):
            frame = ctx.new_frame(*size_of(number))
            memoryview(frame).cast("B")[:] = pixels_of(number)
            bag |= frame.to_bag() | {"travels": ctx.config.get("travels")}
        self.send(ctx, bag)


@node(interval_ms=10)
class Sender:
    """Sends `burst` bags a call, with `frames` each naming a frame. While held, it sends one for each new ticket."""

    def __init__(self, config):
        self.outlet = Outlet(config["name"])
        self.hold = Tally.open(f"{RECORDS}/hold")

    @node.output()
    def out(self): ...

    def process(self, ctx):
        ticket = self.hold[Tally.TICKET]
        is_new = ticket != self.outlet.tally[Tally.TICKET]
        for _ in range(is_new if ticket else ctx.config.get("burst", 1)):
            self.outlet.send_new(ctx, ticket and self.hold[Tally.PADDED_SIZE])
        self.outlet.tally[Tally.TICKET] = ticket

    def stop(self, ctx):
        self.outlet.send_new(ctx)


@node
class Checker:
    """Checks all that it reads, on an input named after each profile. With `pause` it falls behind."""

    def __init__(self, config):
        self.name = config["name"]
        self.tallies = {}
        self.lives = {}
        self.held = collections.deque()
        self.ports = {port: Tally.open(f"{RECORDS}/{self.name}.{port}") for port in ("lossless", "ordered", "newest")}
        for tally in self.ports.values():
            tally[Tally.KILLED_READING] += tally[Tally.STEP] == Tally.READING
            tally[Tally.STEP] = Tally.IDLE

    @node.input(delivery_profile="lossless")
    def lossless(self): ...

    @node.input(delivery_profile="ordered")
    def ordered(self): ...

    @node.input(delivery_profile="newest")
    def newest(self): ...

    def process(self, ctx):
        for port, progress in self.ports.items():
            progress[Tally.STEP] = Tally.READING
            bag, source = ctx.inputs.read_from_inbound_link(port)
            if bag is not None:
                link = f"{source.split('/')[-2]} to {self.name}"
                if link not in self.tallies:
                    self.tallies[link] = Tally.open(f"{RECORDS}/{link}.read")
                self.tallies[link][Tally.BAGS] += 1
                progress[Tally.STEP] = Tally.WORKING
                self.check(bag, link, port == "lossless")
                self.pass_on(ctx, bag)
            progress[Tally.STEP] = Tally.IDLE
        if pause := ctx.config.get("pause"):
            time.sleep(pause)

    def pass_on(self, ctx, bag): ...

    def check(self, bag, link, is_lossless):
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

    def stop(self, ctx):
        self.outlet.send_new(ctx)


@node
class Latecomer(Checker):
    """Reads an encoder, which numbers its own bags and runs on through a reload while this is slow to set up."""

    def setup(self, ctx):
        time.sleep(0.7)

    def check(self, bag, link, is_lossless):
        self.tallies[link][Tally.LAST] = bag["sequence_index"]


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


@node(interval_ms=100)
class Clapper:
    """Ends a clip every two seconds, and starts the next."""

    calls = 0

    @node.output()
    def record(self): ...

    def process(self, ctx):
        self.calls += 1
        ctx.outputs.write("record", {"on": self.calls % 20 != 0})


@node
class Archivist:
    """Notes each clip that is announced."""

    @node.input(delivery_profile="ordered")
    def clips(self): ...

    def process(self, ctx):
        for clip in ctx.inputs.read_all("clips"):
            note("clips", json.dumps(clip))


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
