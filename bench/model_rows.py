"""The rows about nodes that hold models: a save beside one, `set`, a script that subscribes, and replicas."""

import json
import sys
from pathlib import Path

from bench import everyday
from bench.row import CPU, MEDIAN, P99, Contender, Figure, Figures, Row, Target, pair, run_commands, run_stream
from bench.work import Job
from tools.private_runtime import BIN, PrivateRuntime

SLOWEST = "slowest ms"
BAGS = Figure("bags/s", lambda _, receiver: receiver.measured / receiver.seconds)


def program(module: str, *args: str) -> list[str]:
    """An ordinary Python program, which can import this build's `tatolab`."""
    return ["env", f"PYTHONPATH={BIN.parent / 'python'}", sys.executable, "-m", f"bench.contenders.{module}", *args]


def set_by(way: str) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        with everyday.live_stream(runtime, Path(job.folder), "tatolab_tuned.py", "run", "--strict"):
            printed = run_commands(runtime, job, [program("tatolab_setter", way)], "setter.txt")
        times = json.loads(printed)
        return everyday.median_ms(job, times) | {SLOWEST: max(times[job.warm_up :]) / 1e6}

    return take_turn


def bare_processes(count: int) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        rates = run_commands(runtime, job, [program("crunch_work")] * count)
        return {BAGS.name: sum(map(float, rates.split()))}

    return take_turn


SAVE_BESIDE = Row(
    "From a save in one node to its first new bag, through a neighbour",
    count=8,
    interval_ms=0,
    contenders={
        "10 s setup": everyday.save("tatolab_tuned.py", "model.setup_s=10"),
        "quick setup": everyday.save("tatolab_tuned.py", "model.setup_s=0"),
    },
    targets=[Target(everyday.TIME, "10 s setup", "≤", 1.2, "quick setup")],
    turns=3,
)

SETTERS = {"tatolab set": set_by("command"), "runtime.set": set_by("library")}
SET = Row(
    "From `set` to the first bag made with the new value",
    count=40,
    interval_ms=0,
    contenders=SETTERS,
    targets=[Target(everyday.TIME, name, "≤", 50) for name in SETTERS],
    turns=3,
)

SUBSCRIBE = Row(
    "From a Python node to a script that subscribes, at 1 kHz",
    count=1000,
    interval_ms=1,
    contenders={
        "script": pair([*run_stream("tatolab_pair.py:subscribed"), program("tatolab_subscriber")], [MEDIAN, P99, CPU]),
        "node": pair(run_stream("tatolab_pair.py:ordered_bags"), [MEDIAN, P99, CPU]),
    },
    targets=[Target(MEDIAN.name, "script", "≤", 1.2, "node")],
)

REPLICAS = Row(
    "A pure-Python node that is bound by its CPU",
    count=400,
    interval_ms=0,
    contenders={
        "2 replicas": pair(run_stream("tatolab_replicas.py:two"), [BAGS]),
        "1 node": pair(run_stream("tatolab_replicas.py:one"), [BAGS]),
        "2 bare processes": bare_processes(2),
        "1 bare process": bare_processes(1),
    },
    targets=[Target(BAGS.name, "2 replicas", "≥", 1.8, "1 node")],
    # What this machine's second core is worth.
    other_pairs=[("2 bare processes", "1 bare process"), ("2 replicas", "2 bare processes")],
)

MODEL_ROWS = {"save-beside": SAVE_BESIDE, "set": SET, "subscribe": SUBSCRIBE, "replicas": REPLICAS}
