"""Nodes for the gallery of `diagnose`: each has one fault, or only looks as if it had."""

import ctypes
import os
import threading
import time

from tatolab.stream import log, node


@node(interval_ms=50)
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


@node(interval_ms=60_000)
class Rare(Source):
    pass


@node(interval_ms=50)
class Mute(Source):
    def setup(self, ctx):
        log.warn("the sensor is unplugged")

    def process(self, ctx):
        pass


@node(interval_ms=20)
class Fading(Source):
    left = 10

    def process(self, ctx):
        if self.left:
            self.left -= 1
            super().process(ctx)


@node(interval_ms=400)
class Oversized(Source):
    def process(self, ctx):
        ctx.outputs.write("out", {"data": bytes(17 << 20)})


@node
class Slow(Step):
    def handle(self, ctx, bag):
        time.sleep(0.25)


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
        time.sleep(3600)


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
        time.sleep(3600)


@node
class HoldsTheGil(Step):
    def handle(self, ctx, bag):
        self.call_the_driver()
        raise InterruptedError("a signal ended the call")

    def call_the_driver(self):
        ctypes.PyDLL(None).pause()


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
    count = 0

    def handle(self, ctx, bag):
        self.count += 1
        if self.count in (1, 2) or self.count % 400 == 0:
            raise KeyError("seldom")


@node
class Freezes(Step):
    left = 10

    def handle(self, ctx, bag):
        if self.left:
            self.left -= 1
            super().handle(ctx, bag)


@node
class Crowded(Step):
    def handle(self, ctx, bag):
        for _ in range(120):
            threading.Thread(target=time.sleep, args=[3600], daemon=True).start()
        time.sleep(3600)
