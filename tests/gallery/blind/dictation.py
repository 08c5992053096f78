"""The downsampler halves the samples but still labels them 16 kHz, so the sound is fast and has gaps."""

import itertools
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = "downsampler"
CODE = "audio_rate"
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
class Downsampler:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def narrow(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            half = block.samples[::2].copy()
            ctx.outputs.write("narrow", AudioBlock(half, block.sample_rate, block.first_sample_timestamp_ns).to_bag())


@node
class Meter:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            self.peak = float(np.abs(block.samples).max())


@stream
def dictation(b):
    mic = b.add(Mic, name="mic")
    downsampler = b.add(Downsampler, name="downsampler")
    meter = b.add(Meter, name="meter")
    b.connect(mic.output("audio"), downsampler.input("audio"))
    b.connect(downsampler.output("narrow"), meter.input("audio"))
