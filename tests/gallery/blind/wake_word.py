"""The mono node flattens stereo in place of mixing it, so it sends two seconds of sound each second."""

import threading

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = "to_mono"
CODE = "audio_rate"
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
            samples = np.stack([wave, 0.8 * wave], axis=1).astype("f4")
            ctx.outputs.write("audio", AudioBlock(samples, 16000, stamp).to_bag(), stamp)
            index += 1


@node
class ToMono:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = block.samples.reshape(-1, 1)
            out = AudioBlock(samples, block.sample_rate, block.first_sample_timestamp_ns)
            ctx.outputs.write("out", out.to_bag())


@node
class DcBlock:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = block.samples - block.samples.mean(axis=0)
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
def wake_word(b):
    microphone = b.add(Microphone, name="microphone")
    to_mono = b.add(ToMono, name="to_mono")
    dc_block = b.add(DcBlock, name="dc_block")
    meter = b.add(Meter, name="meter")
    b.connect(microphone.output("audio"), to_mono.input("audio"))
    b.connect(to_mono.output("out"), dc_block.input("audio"))
    b.connect(dc_block.output("out"), meter.input("audio"))
