"""Seven replicas of an offline tagger take the CPU, so the live denoiser, which needs half a core, loses sound."""

import random
import threading
import time

import numpy as np

from tatolab.stream import AudioBlock, node, stream

CULPRIT = "tagger"
CODE = "cpu_hog"
HEAVY = True


def crunch(seconds):
    """Stands for a model that needs this much CPU time."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(2000))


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
class Denoiser:
    @node.input(delivery_profile="ordered")
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if (block := ctx.inputs.read("audio", into=AudioBlock)) is not None:
            crunch(0.011)
            samples = block.samples * 0.9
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


@node
class Library:
    @node.output()
    def clip(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("clip", {"id": self.count})


@node
class Tagger:
    @node.input(delivery_profile="lossless", capacity=4)
    def clip(self): ...

    @node.output()
    def tags(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("clip"):
            crunch(0.1)
            ctx.outputs.write("tags", {"id": bag["id"], "tempo": random.randint(60, 180)})


@node
class Store:
    @node.input(delivery_profile="lossless")
    def tags(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("tags"):
            self.last = bag


@stream
def studio_denoise(b):
    microphone = b.add(Microphone, name="microphone")
    denoiser = b.add(Denoiser, name="denoiser")
    meter = b.add(Meter, name="meter")
    library = b.add(Library, name="library")
    tagger = b.add(Tagger, name="tagger", replicas=7)
    store = b.add(Store, name="store")
    b.connect(microphone.output("audio"), denoiser.input("audio"))
    b.connect(denoiser.output("out"), meter.input("audio"))
    b.connect(library.output("clip"), tagger.input("clip"))
    b.connect(tagger.output("tags"), store.input("tags"))
