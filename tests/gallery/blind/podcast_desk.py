"""The preamp uses its gain in decibels as a factor, so nearly every sample clips."""

import itertools
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, OpusEncoder, node, stream

CULPRIT = "preamp"
CODE = "audio_clipped"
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
class Preamp:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def louder(self): ...

    gain_db = 24

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = np.clip(block.samples * self.gain_db, -1, 1)
            ctx.outputs.write("louder", AudioBlock(samples, 16000, block.first_sample_timestamp_ns).to_bag())


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def podcast_desk(b):
    mic = b.add(Mic, name="mic")
    preamp = b.add(Preamp, name="preamp")
    opusencoder = b.add(OpusEncoder, name="opusencoder")
    publisher = b.add(Publisher, name="publisher")
    b.connect(mic.output("audio"), preamp.input("audio"))
    b.connect(preamp.output("louder"), opusencoder.input("audio"))
    b.connect(opusencoder.output("encoded_audio"), publisher.input("data"))
