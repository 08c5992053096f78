"""Nodes for the gallery of `diagnose`: each has one fault, or only looks as if it had."""

import ctypes
import os
import threading
import time

from tatolab.stream import log, node


def hang():
    log.info("hanging")
    time.sleep(3600)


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
