"""The attention node's softmax overflows in half precision, so its vectors are NaN."""

import threading

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = "attention"
CODE = "not_a_number"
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


@node
class Features:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def bands(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            ctx.outputs.write("bands", {"power": np.abs(np.fft.rfft(block.samples[:, 0]))[:32].astype("f4")})


@node
class Attention:
    @node.input(delivery_profile="ordered")
    def bands(self): ...

    @node.output()
    def vector(self): ...

    def setup(self, ctx):
        np.seterr(all="ignore")
        self.values = np.random.randn(32, 16).astype("f2")

    def process(self, ctx):
        if bag := ctx.inputs.read("bands"):
            weights = np.exp((bag["power"] * 2).astype("f2"))
            ctx.outputs.write("vector", {"vector": (weights @ self.values / weights.sum()).astype("f4")})


@node
class Ranker:
    @node.input(delivery_profile="ordered")
    def vector(self): ...

    @node.output()
    def match(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("vector"):
            ctx.outputs.write("match", {"score": float(bag["vector"].mean())})


@node
class Door:
    @node.input(delivery_profile="ordered")
    def match(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("match"):
            self.last = bag


@stream
def speaker_id(b):
    microphone = b.add(Microphone, name="microphone")
    features = b.add(Features, name="features")
    attention = b.add(Attention, name="attention")
    ranker = b.add(Ranker, name="ranker")
    door = b.add(Door, name="door")
    b.connect(microphone.output("audio"), features.input("audio"))
    b.connect(features.output("bands"), attention.input("bands"))
    b.connect(attention.output("vector"), ranker.input("vector"))
    b.connect(ranker.output("match"), door.input("match"))
