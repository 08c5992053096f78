"""Tatolab's streams for the rows with several machines. The nodes are in c/nodes.c.

They are `tapped`: a sender waits for the file `go`, and each stays after its last bag.
"""

import os

from bench.contenders.tatolab_c import NODES, add
from tatolab.stream import Exposure, StreamBuilder, stream

MILLISECOND = 1_000_000


def read(b: StreamBuilder, kind: str, name: str, capacity: int = 1000, **config: int) -> None:
    reader = add(b, kind, name, NODES, tapped=True, **config)
    source = b.remote_output("source/source/sender/out")
    b.connect(source, reader.input("in"), delivery_profile="ordered", capacity=capacity)


@stream
def bags(b: StreamBuilder) -> None:
    b.expose(add(b, "Sender", "sender", interval_ns=MILLISECOND, tapped=True).output("out"), Exposure.PUBLIC)


@stream
def frames(b: StreamBuilder) -> None:
    sender = add(b, "FrameSender", "sender", interval_ns=MILLISECOND, width=1280, height=720, tapped=True)
    b.expose(sender.output("out"), Exposure.PUBLIC)


@stream
def receiver(b: StreamBuilder) -> None:
    read(b, "Receiver", "receiver")


@stream
def frame_receiver(b: StreamBuilder) -> None:
    read(b, "FrameReceiver", "receiver", capacity=16)


@stream
def pollers(b: StreamBuilder) -> None:
    """They look every 50 ms, so that a hundred of them leave the source a core."""
    for name in os.environ["BENCH_READERS"].split():
        read(b, "Poller", name, interval_ns=50 * MILLISECOND)
