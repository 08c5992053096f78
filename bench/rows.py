"""What is measured, and who takes part."""

import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass

from bench.work import Report
from tools.private_runtime import BIN, REPOSITORY

# A contender's commands, which all run at once, in the repository's root.
Commands = list[list[str]]


@dataclass(frozen=True)
class Figure:
    name: str
    of_turn: Callable[[Report, Report], float]  # from the sender's report and the receiver's


@dataclass(frozen=True)
class Row:
    title: str
    count: int  # of messages in a turn
    interval_ms: int
    figures: list[Figure]
    contenders: dict[str, Commands]  # the first is compared with each of the others


def tatolab(function: str) -> Commands:
    return [[str(BIN / "tatolab"), "run", "--strict", f"bench/contenders/tatolab_pair.py:{function}"]]


def python_peer(module: str) -> Commands:
    python = str(REPOSITORY / "build/peers/bin/python")
    return [[python, "-m", f"bench.contenders.{module}", role] for role in ("sender", "receiver")]


def percentile_us(report: Report, rank: int) -> float:
    return statistics.quantiles(report.latencies_ns, n=100, method="inclusive")[rank - 1] / 1000


MEDIAN = Figure("median µs", lambda _, receiver: percentile_us(receiver, 50))
P99 = Figure("p99 µs", lambda _, receiver: percentile_us(receiver, 99))
CPU = Figure("% of a core", lambda *sides: sum(100 * side.cpu_seconds / side.seconds for side in sides))
RATE = Figure("thousands/s", lambda _, receiver: receiver.measured / receiver.seconds / 1000)
PER_FRAME = Figure("ms a frame", lambda _, receiver: 1000 * receiver.seconds / receiver.measured)

PYTHON_TO_PYTHON = {"tatolab": tatolab("bags"), "pyzmq + msgpack": python_peer("pyzmq_pair")}
FRAME_AND_BAG = {"4K frame": tatolab("frames"), "small bag": tatolab("bags_after_painting")}
TRANSCODERS = {name: [[sys.executable, "-m", "bench.contenders.transcode", name]] for name in ("tatolab", "ffmpeg")}

ROWS = {
    "latency": Row("Python to Python, one way, at 1 kHz", 2000, 1, [MEDIAN, P99, CPU], PYTHON_TO_PYTHON),
    "throughput": Row("Python to Python, lossless, a 3-key dict", 500_000, 0, [RATE, CPU], PYTHON_TO_PYTHON),
    "frame": Row("Across a link at 50 Hz, each sent after painting a 4K frame", 150, 20, [MEDIAN, P99], FRAME_AND_BAG),
    "transcode": Row("A 1080p file to RGBA, to H.264, to MP4, start to exit", 600, 0, [PER_FRAME], TRANSCODERS),
}
