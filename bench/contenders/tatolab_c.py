"""Tatolab's streams for the C rows. The nodes are in c/nodes.c."""

from pathlib import Path
from typing import Any

from bench.work import current_job
from tatolab.stream import StreamBuilder, native_node, stream

NODES = Path(__file__).resolve().parents[2] / "build/bench/nodes"
FRAMES_IN_FLIGHT = 8  # as in c/shmsink.c


def add(b: StreamBuilder, kind: str, name: str, program: Path = NODES, **config: int) -> Any:
    return b.add(native_node(program, kind), name=name, config=config)


@stream
def one_way(b: StreamBuilder) -> None:
    sender = add(b, "Sender", "sender", interval_ns=current_job().interval_ms * 1_000_000)
    b.connect(sender.output("out"), add(b, "Receiver", "receiver").input("in"))


@stream
def ping_pong(b: StreamBuilder) -> None:
    ping, echo = add(b, "Ping", "receiver"), add(b, "Echo", "sender")
    b.connect(ping.output("out"), echo.input("in"))
    # A cycle may not be lossless all round. With one bag in flight, nothing can be dropped.
    b.connect(echo.output("out"), ping.input("in"), delivery_profile="ordered")


def fan_out(b: StreamBuilder, readers: int) -> None:
    sender = add(b, "BurstSender", "sender")
    for number in range(readers):
        # Room for what is written while a reader waits its turn for a core.
        b.connect(sender.output("out"), add(b, "Poller", f"receiver-{number}").input("in"), capacity=16384)


@stream
def readers_1(b: StreamBuilder) -> None:
    fan_out(b, 1)


@stream
def readers_16(b: StreamBuilder) -> None:
    fan_out(b, 16)


@stream
def under_callgrind(b: StreamBuilder) -> None:
    sender, receiver = (
        add(b, kind, role, Path(current_job().folder, f"counted-{role}"), interval_ns=1_000_000, tapped=True)
        for kind, role in (("Sender", "sender"), ("Poller", "receiver"))
    )
    b.connect(sender.output("out"), receiver.input("in"))


@stream
def at_5_khz(b: StreamBuilder) -> None:
    sender = add(b, "Sender", "sender", interval_ns=200_000, tapped=True)
    receiver = add(b, "Receiver", "receiver", tapped=True)
    b.connect(sender.output("out"), receiver.input("in"), delivery_profile="ordered", capacity=16)


@stream
def frames(b: StreamBuilder) -> None:
    sender = add(b, "FrameSender", "sender", width=1920, height=1080)
    b.connect(sender.output("out"), add(b, "FrameReceiver", "receiver").input("in"), capacity=FRAMES_IN_FLIGHT)
