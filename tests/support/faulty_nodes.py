"""Nodes for the gallery of `diagnose`: each has one fault, or only looks as if it had."""

import ctypes
import faulthandler
import math
import os
import signal
import struct
import sys
import threading
import time

from tatolab.stream import VideoFrame, log, node


def hang():
    log.info("hanging")
    threading.Event().wait()


def send_a_short_run(ctx, bag):
    """Enough bags to have a rhythm. A busy machine stretches it, so the log says how slow it can have been."""
    times = [time.monotonic_ns()]
    for _ in range(6):
        ctx.outputs.write("out", bag)
        times.append(time.monotonic_ns())
        time.sleep(0.01)
    longest_gap_ns = max(after - before for before, after in zip(times, times[2:], strict=False))
    log.info("sent its last bag", longest_gap_ns=longest_gap_ns)


@node(interval_ms=100)
class Source:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", {})


@node
class Step:
    @node.input(delivery_profile="ordered", capacity=4)
    def inp(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (bag := ctx.inputs.read("inp")) is not None:
            self.handle(ctx, bag)

    def handle(self, ctx, bag):
        ctx.outputs.write("out", bag)


@node(interval_ms=50)
class Bursts(Source):
    """Each call overflows a Step's queue, so one call while `diagnose` watches is enough for a drop."""

    def process(self, ctx):
        for _ in range(8):
            super().process(ctx)


@node(interval_ms=3_600_000)
class Rare(Source):
    pass


@node(interval_ms=50)
class Mute(Source):
    def setup(self, ctx):
        log.warn("the sensor is unplugged")

    def process(self, ctx):
        pass


@node(interval_ms=100)
class Fading(Source):
    has_sent = False

    def process(self, ctx):
        if not self.has_sent:
            self.has_sent = True
            send_a_short_run(ctx, {})


@node(interval_ms=400)
class Oversized(Source):
    def process(self, ctx):
        ctx.outputs.write("out", {"data": bytes(17 << 20)})


@node
class Slow(Step):
    def handle(self, ctx, bag):
        time.sleep(0.1)


@node
class Deaf(Step):
    def process(self, ctx):
        pass


@node
class Gate(Step):
    def handle(self, ctx, bag):
        pass


@node
class NoWeights(Step):
    def setup(self, ctx):
        raise FileNotFoundError("model.onnx")


@node
class Raising(Step):
    def handle(self, ctx, bag):
        raise KeyError("label")


@node
class Crashing(Step):
    def start(self, ctx):
        threading.Timer(1.5, os._exit, [7]).start()


@node
class HangsInSetup(Step):
    def setup(self, ctx):
        self.dial_the_server()

    def dial_the_server(self):
        hang()


@node
class HangsInStart(HangsInSetup):
    def setup(self, ctx):
        pass

    def start(self, ctx):
        self.dial_the_server()


@node
class Deadlocked(Step):
    def handle(self, ctx, bag):
        thread = threading.Thread(target=self.never_ends, daemon=True)
        thread.start()
        thread.join()

    def never_ends(self):
        hang()


@node
class HoldsTheGil(Step):
    def handle(self, ctx, bag):
        self.call_the_driver()
        raise InterruptedError("a signal ended the call")

    def call_the_driver(self):
        pause = ctypes.PyDLL(None).pause
        log.info("hanging")
        pause()


@node
class Blackens(Step):
    def handle(self, ctx, bag):
        frame = ctx.new_frame(16, 16)
        with frame.cpu() as pixels:
            pixels[:] = (0, 2, 0, 255)
        ctx.outputs.write("out", frame)


@node
class Misspelt(Step):
    process = None


@node
class Flaky(Step):
    """Raises twice, once there is a file `raise`."""

    left = 2

    def handle(self, ctx, bag):
        if self.left and os.path.exists("raise"):
            self.left -= 1
            raise KeyError("seldom")


@node
class Freezes(Step):
    has_sent = False

    def handle(self, ctx, bag):
        if not self.has_sent:
            self.has_sent = True
            send_a_short_run(ctx, bag)


@node
class Crowded(Step):
    def handle(self, ctx, bag):
        for _ in range(120):
            threading.Thread(target=time.sleep, args=[3600], daemon=True).start()
        hang()


@node(interval_ms=25)
class Quick(Source):
    pass


@node(interval_ms=50)
class Sluggish(Source):
    def process(self, ctx):
        time.sleep(0.25)
        super().process(ctx)


@node(interval_ms=50)
class Button(Source):
    def process(self, ctx):
        pass


@node
class Stalls(Step):
    calls = 0

    def handle(self, ctx, bag):
        self.calls += 1
        time.sleep(1 if self.calls % 40 == 20 else 0)
        super().handle(ctx, bag)


@node
class Leaks(Step):
    """Once there is a file `leak`, so that it need not hold much."""

    def setup(self, ctx):
        self.kept = []

    def handle(self, ctx, bag):
        if len(self.kept) < 600 and os.path.exists("leak"):
            self.kept.append(b"x" * 300_000)


@node
class Catches(Step):
    def handle(self, ctx, bag):
        log.error("cannot reach the database")


@node
class Pauses(Step):
    def handle(self, ctx, bag):
        breakpoint()


@node
class Segfaults(Step):
    def handle(self, ctx, bag):
        faulthandler.disable()
        signal.signal(signal.SIGSEGV, signal.SIG_DFL)  # past the sanitizer
        faulthandler.enable()
        ctypes.string_at(0)


@node
class WarmsUp(Step):
    """Its first call begins once there is a file `warm`."""

    def setup(self, ctx):
        while not os.path.exists("warm"):
            time.sleep(0.1)

    def start(self, ctx):
        self.warm_at = time.monotonic() + 45

    def handle(self, ctx, bag):
        while time.monotonic() < self.warm_at:
            until = time.thread_time() + 0.01
            while time.thread_time() < until:
                pass
            time.sleep(0.02)


@node
class Joins(Step):
    @node.input(delivery_profile="ordered")
    def other(self): ...

    def process(self, ctx):
        if ctx.inputs.has_data("inp") and ctx.inputs.has_data("other"):
            ctx.outputs.write("out", ctx.inputs.read("inp") | ctx.inputs.read("other"))


@node
class Batches(Step):
    count = 0

    def handle(self, ctx, bag):
        self.count += 1
        if self.count % 20 == 0:
            super().handle(ctx, bag)


@node(interval_ms=100)
class Painter(Source):
    def __init__(self, config):
        self.config, self.count = config, 0

    def process(self, ctx):
        self.count += 1
        frame = ctx.new_frame(16, 16)
        with frame.cpu() as pixels:
            pixels[:] = (self.count % 251, 100, 200, self.config.get("alpha", 255))
        ctx.outputs.write("out", frame)


@node
class KeepsFirst(Step):
    first = None

    def handle(self, ctx, bag):
        self.first = self.first or VideoFrame.from_bag(bag)
        ctx.outputs.write("out", ctx.copy_frame(self.first), timestamp_ns=time.monotonic_ns())


@node
class Masks(Step):
    def handle(self, ctx, bag):
        ctx.outputs.write("out", ctx.new_frame(16, 16, format="gray"))


@node
class Divides(Step):
    def handle(self, ctx, bag):
        ctx.outputs.write("out", {"pose": {"x": math.inf * 0, "y": 0.5}})


@node(interval_ms=100)
class Stamps(Source):
    def __init__(self, config):
        self.clock = {"wall": time.time_ns, "seconds": lambda: int(time.monotonic())}[config["clock"]]

    def process(self, ctx):
        ctx.outputs.write("out", {}, timestamp_ns=self.clock())


@node(interval_ms=100)
class Tone(Source):
    """It makes up for ticks that a busy machine costs it."""

    def __init__(self, config):
        self.config, self.blocks = config, 0
        gain = config.get("gain", 0.3)
        self.samples = struct.pack("<800f", *(max(-1, min(gain * math.sin(i / 3), 1)) for i in range(800)))

    def start(self, ctx):
        self.began = time.monotonic()

    def process(self, ctx):
        while self.blocks < (time.monotonic() - self.began) * 10 + 0.5:
            self.blocks += 1
            bag = {"samples": self.samples, "sample_count": 800, "channels": 1, "dtype": "f32"}
            ctx.outputs.write("out", bag | {"sample_rate": self.config.get("rate", 8000)})


@node
class Chatters(Step):
    def handle(self, ctx, bag):
        print("0: 480x640 1 person, 12ms", file=sys.stderr)
        ctx.outputs.write("out", {"range": math.inf})
