"""The voice makes sound ahead of time and a lossless link paces it to the player, which plays at the right rate."""

import time

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = None
HEAVY = False


@node
class Voice:
    @node.output()
    def audio(self): ...

    def start(self, ctx):
        self.began, self.index = ctx.time, 0

    def process(self, ctx):
        t = self.index * 0.1 + np.arange(1600) / 16000
        wave = (0.2 + 0.1 * np.sin(7 * t)) * np.sin(2 * np.pi * 170 * t)
        stamp = self.began + self.index * 100_000_000
        ctx.outputs.write("audio", AudioBlock(wave.astype("f4")[:, None], 16000, stamp).to_bag(), stamp)
        self.index += 1


@node
class Player:
    @node.input(delivery_profile="lossless", capacity=4)
    def audio(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            ends = block.first_sample_timestamp_ns + block.sample_count * 10**9 // block.sample_rate
            time.sleep(max(0, (ends - ctx.time) / 1e9))


@stream
def book_narrator(b):
    voice = b.add(Voice, name="voice")
    player = b.add(Player, name="player")
    b.connect(voice.output("audio"), player.input("audio"))
