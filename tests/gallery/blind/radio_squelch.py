"""The squelch passes sound for 2 s in every 4, while someone talks, and sends zeros between, as it should."""

import threading

import numpy as np

from tatolab.stream import AudioBlock, OpusDecoder, OpusEncoder, node, stream

CULPRIT = None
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
            samples = (wave * (1 if index % 200 < 100 else 0.01)).astype("f4")[:, None]
            ctx.outputs.write("audio", AudioBlock(samples, 16000, stamp).to_bag(), stamp)
            index += 1


@node
class Squelch:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = block.samples * (np.abs(block.samples).max() > 0.02)
            out = AudioBlock(samples, block.sample_rate, block.first_sample_timestamp_ns)
            ctx.outputs.write("out", out.to_bag())


@node
class Meter:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def level(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            ctx.outputs.write("level", {"peak": float(np.abs(block.samples).max())})


@stream
def radio_squelch(b):
    microphone = b.add(Microphone, name="microphone")
    squelch = b.add(Squelch, name="squelch")
    encoder = b.add(OpusEncoder, name="encoder")
    decoder = b.add(OpusDecoder, name="decoder")
    meter = b.add(Meter, name="meter")
    b.connect(microphone.output("audio"), squelch.input("audio"))
    b.connect(squelch.output("out"), encoder.input("audio"))
    b.connect(encoder.output("encoded_audio"), decoder.input("encoded_audio"))
    b.connect(decoder.output("audio"), meter.input("audio"))
