"""The stream links both the raw and the cleaned sound to one meter input, which gets all of it twice."""

import itertools
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = ""
CODE = "linked_twice"
HEAVY = False


@node(execution="manual")
class Mic:
    @node.output()
    def audio(self): ...

    def start(self, ctx):
        threading.Thread(target=self.capture, args=(ctx,), daemon=True).start()

    def capture(self, ctx):
        began = ctx.time
        for n in itertools.count():
            time.sleep(max(0, (began + (n + 1) * 20_000_000 - ctx.time) / 1e9))
            t = (n * 320 + np.arange(320)) / 16000
            sound = (0.2 + 0.1 * np.sin(5 * t)) * np.sin(1400 * t) + np.random.normal(0, 0.01, 320)
            block = AudioBlock(sound.astype("f4")[:, None], 16000, began + n * 20_000_000)
            ctx.outputs.write("audio", block.to_bag(), began + n * 20_000_000)


@node
class Denoise:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def clean(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = block.samples - block.samples.mean()
            ctx.outputs.write("clean", AudioBlock(samples, 16000, block.first_sample_timestamp_ns).to_bag())


@node
class Meter:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            self.peak = float(np.abs(block.samples).max())


@stream
def call_recorder(b):
    mic = b.add(Mic, name="mic")
    denoise = b.add(Denoise, name="denoise")
    meter = b.add(Meter, name="meter")
    b.connect(mic.output("audio"), denoise.input("audio"))
    b.connect(denoise.output("clean"), meter.input("audio"))
    b.connect(mic.output("audio"), meter.input("audio"))
