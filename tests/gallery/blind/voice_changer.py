"""The converter's overlapping calls end out of order, so the blocks of sound leave shuffled."""

import asyncio
import random
import threading

import numpy as np

from tatolab.stream import AudioBlock, OpusEncoder, node, stream

CULPRIT = "converter"
CODE = "bad_timestamps"
HEAVY = False


@node(execution="manual")
class Microphone:
    @node.output()
    def audio(self): ...

    def start(self, ctx):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, args=(ctx,), daemon=True)
        self.thread.start()

    def stop(self, ctx):
        self.done.set()
        self.thread.join(1)

    def run(self, ctx):
        began, index = ctx.time, 0
        while not self.done.is_set():
            stamp = began + index * 20_000_000
            self.done.wait(max(0, (stamp + 20_000_000 - ctx.time) / 1e9))
            t = index * 0.02 + np.arange(320) / 16000
            wave = (0.2 + 0.1 * np.sin(5 * t)) * np.sin(2 * np.pi * 190 * t) + np.random.normal(0, 0.01, t.size)
            samples = wave.astype("f4")[:, None]
            ctx.outputs.write("audio", AudioBlock(samples, 16000, stamp).to_bag(), stamp)
            index += 1


@node(concurrency=12)
class Converter:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    async def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            await asyncio.sleep(random.uniform(0.01, 0.12))
            samples = np.tanh(block.samples * 1.5)
            out = AudioBlock(samples, block.sample_rate, block.first_sample_timestamp_ns)
            ctx.outputs.write("out", out.to_bag())


@node
class Call:
    @node.input(delivery_profile="ordered", capacity=64)
    def packets(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packets"):
            self.last = bag


@stream
def voice_changer(b):
    microphone = b.add(Microphone, name="microphone")
    converter = b.add(Converter, name="converter")
    encoder = b.add(OpusEncoder, name="encoder")
    call = b.add(Call, name="call")
    b.connect(microphone.output("audio"), converter.input("audio"))
    b.connect(converter.output("out"), encoder.input("audio"))
    b.connect(encoder.output("encoded_audio"), call.input("packets"))
