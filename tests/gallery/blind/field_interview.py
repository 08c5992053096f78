"""The downmix averages the two legs of a balanced signal, which cancel, so the sound is silent."""

import threading

import numpy as np

from tatolab.stream import AudioBlock, OpusEncoder, node, stream

CULPRIT = "downmix"
CODE = "audio_silent"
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
            samples = np.stack([wave, -wave], axis=1).astype("f4")
            ctx.outputs.write("audio", AudioBlock(samples, 16000, stamp).to_bag(), stamp)
            index += 1


@node
class Downmix:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            samples = block.samples.mean(axis=1, keepdims=True)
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
class Uplink:
    @node.input(delivery_profile="ordered")
    def packets(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("packets"):
            self.last = bag


@stream
def field_interview(b):
    microphone = b.add(Microphone, name="microphone")
    downmix = b.add(Downmix, name="downmix")
    dc_block = b.add(DcBlock, name="dc_block")
    encoder = b.add(OpusEncoder, name="encoder")
    uplink = b.add(Uplink, name="uplink")
    b.connect(microphone.output("audio"), downmix.input("audio"))
    b.connect(downmix.output("out"), dc_block.input("audio"))
    b.connect(dc_block.output("out"), encoder.input("audio"))
    b.connect(encoder.output("encoded_audio"), uplink.input("packets"))
