"""The transcriber takes its sound on a newest input, so each run of its model loses blocks of speech."""

import itertools
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = "transcriber"
CODE = "audio_skipped"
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
class Transcriber:
    @node.input(delivery_profile="newest")
    def audio(self): ...

    @node.output()
    def text(self): ...

    def setup(self, ctx):
        self.blocks = []

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            self.blocks.append(block.samples)
            if len(self.blocks) == 25:
                time.sleep(0.2)
                ctx.outputs.write("text", {"text": "word", "level": float(np.concatenate(self.blocks).std())})
                self.blocks.clear()


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def meeting_notes(b):
    mic = b.add(Mic, name="mic")
    transcriber = b.add(Transcriber, name="transcriber")
    publisher = b.add(Publisher, name="publisher")
    b.connect(mic.output("audio"), transcriber.input("audio"))
    b.connect(transcriber.output("text"), publisher.input("data"))
