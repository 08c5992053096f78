"""What is measured, who takes part, and the targets."""

import sys

from bench.c_rows import C_ROWS
from bench.row import CPU, MEDIAN, P99, RATE, Contender, Figure, Row, Target, pair, run_stream
from tools.private_runtime import REPOSITORY

PER_FRAME = Figure("ms a frame", lambda _, receiver: 1000 * receiver.seconds / receiver.measured)
PEERS_PYTHON = str(REPOSITORY / "build/peers/bin/python")


def python_peer(module: str) -> list[list[str]]:
    return [[PEERS_PYTHON, "-m", f"bench.contenders.{module}", role] for role in ("sender", "receiver")]


def python_to_python(*figures: Figure) -> dict[str, Contender]:
    commands = {"tatolab": run_stream("tatolab_pair.py:bags"), "pyzmq + msgpack": python_peer("pyzmq_pair")}
    return {name: pair(each, [*figures, CPU]) for name, each in commands.items()}


def after_painting(function: str) -> Contender:
    return pair(run_stream(f"tatolab_pair.py:{function}"), [MEDIAN, P99])


def transcoder(name: str) -> Contender:
    return pair([[sys.executable, "-m", "bench.contenders.transcode", name]], [PER_FRAME])


ROWS = C_ROWS | {
    "latency": Row(
        "Python to Python, one way, at 1 kHz",
        2000,
        1,
        python_to_python(MEDIAN, P99),
        [Target(MEDIAN.name, "tatolab", "≤", 0.5, "pyzmq + msgpack")],
    ),
    "throughput": Row(
        "Python to Python, lossless, a 3-key dict",
        500_000,
        0,
        python_to_python(RATE),
        [Target(RATE.name, "tatolab", "≥", 4, "pyzmq + msgpack")],
    ),
    "frame": Row(
        "Across a link at 50 Hz, each sent after painting a frame",
        150,
        20,
        {"4K frame": after_painting("frames"), "small bag": after_painting("bags_after_painting")},
        [Target(MEDIAN.name, "4K frame", "≤", 1.2, "small bag")],
    ),
    "transcode": Row(
        "A 1080p file to RGBA, to H.264, to MP4, start to exit",
        180,
        0,
        {name: transcoder(name) for name in ("tatolab", "ffmpeg")},
        turns=3,
    ),
}
