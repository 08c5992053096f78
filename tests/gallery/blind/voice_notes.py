"""The recognizer takes a second of sound at a time and pauses for its model, and its queue covers the pause."""

import itertools
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, AudioWindowContract, node, stream

CULPRIT = None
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
class Recognizer:
    @node.input(
        delivery_profile="ordered",
        capacity=128,
        audio_window=AudioWindowContract(sample_rate=16000, dtype="f32", window_size=16000, channels=1),
    )
    def audio(self): ...

    @node.output()
    def text(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            time.sleep(0.4)
            ctx.outputs.write("text", {"text": "hello", "level": float(block.samples.std())})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def voice_notes(b):
    mic = b.add(Mic, name="mic")
    recognizer = b.add(Recognizer, name="recognizer")
    publisher = b.add(Publisher, name="publisher")
    b.connect(mic.output("audio"), recognizer.input("audio"))
    b.connect(recognizer.output("text"), publisher.input("data"))
