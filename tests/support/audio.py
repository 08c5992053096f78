"""Nodes that send and keep audio, and ways to judge it."""

import pickle
from collections import defaultdict
from itertools import pairwise

import numpy

SECOND = 10**9
START_NS = 1000 * SECOND

NODES = f"""
import pickle

def tone_bag(first, count, rate=48000, channels=1, dtype="f32", speed=1, hertz=440):
    '''Samples `first` onwards of a sine, from a card whose clock runs at `speed`.'''
    import numpy
    wave = 0.5 * numpy.sin(2 * numpy.pi * hertz * numpy.arange(first, first + count) / rate / speed)
    wave = numpy.repeat(wave, channels)
    samples = wave.astype("<f4") if dtype == "f32" else (wave * 32768).round().astype("<i2")
    return dict(samples=samples.tobytes(), sample_rate=rate, channels=channels, sample_count=count, dtype=dtype,
                first_sample_timestamp_ns={START_NS} + round(first / rate / speed * 1e9))

@node(execution="manual")
class Tone:
    '''Sends `blocks` blocks of `size` samples at once, but for those in `missing`, and finishes.'''

    def __init__(self, config):
        self.config = config

    @node.output()
    def audio(self): ...

    def start(self, ctx):
        blocks, size, missing = (self.config.pop(key, ()) for key in ("blocks", "size", "missing"))
        for index in range(blocks):
            if index not in missing:
                ctx.outputs.write("audio", tone_bag(index * size, size, **self.config))
        ctx.finish()

@node
class Ear:
    @node.input(delivery_profile="lossless", capacity=4096)
    def audio(self): ...

    def process(self, ctx):
        bag, source = ctx.inputs.read_from_inbound_link("audio")
        if bag is not None:
            with open("heard.pickle", "ab") as file:
                file.write(pickle.dumps((source, dict(bag, arrival_ns=ctx.time))))

def chain(b, ear, source, *stages):
    '''Links audio through `stages`, losing nothing, and lets `ear` hear each step.'''
    port = source.output("audio")
    for stage, takes, gives in stages:
        b.connect(port, stage.input(takes), delivery_profile="lossless")
        port = stage.output(gives)
        b.connect(port, ear.input("audio"))
"""


def heard(project):
    """The bags that the Ear kept, by the node that sent them, and by `node/port`."""
    bags = defaultdict(list)
    with (project / "heard.pickle").open("rb") as file:
        while file.peek(1):
            source, bag = pickle.load(file)
            bags[source].append(bag)
            bags[source.split("/")[0]].append(bag)
    return bags


def samples_of(*bags):
    """From -1 to 1, as (count, channels)."""
    kinds = {"f32": ("<f4", 1), "i16": ("<i2", 32768)}
    return numpy.concatenate(
        [
            numpy.frombuffer(bag["samples"], kinds[bag["dtype"]][0]).reshape(bag["sample_count"], bag["channels"])
            / kinds[bag["dtype"]][1]
            for bag in bags
        ]
    )


def start_of(bag):
    return bag["first_sample_timestamp_ns"]


def end_of(bag):
    return start_of(bag) + bag["sample_count"] * SECOND // bag["sample_rate"]


def gaps_in(bags, tolerance_ns=10**6):
    """How far each block that does not follow the one before is off, in seconds."""
    steps = [start_of(after) - end_of(before) for before, after in pairwise(bags)]
    return [step / SECOND for step in steps if abs(step) > tolerance_ns]


def error_from_tone(bag, hertz=440):
    """The RMS distance between a block and what a Tone sounded like at the time that the block states."""
    times = (start_of(bag) - START_NS) / SECOND + numpy.arange(bag["sample_count"]) / bag["sample_rate"]
    return numpy.sqrt(numpy.mean((samples_of(bag) - 0.5 * numpy.sin(2 * numpy.pi * hertz * times)[:, None]) ** 2))
