"""How many 1080p cameras at 15 fps two cores carry, each with a Python reader of 640×360 RGB at 5 fps.

A camera is an H.264 file that plays in real time, so that no server takes a share of the cores. A trial starts some
cameras, waits until every reader has had a frame, lets them settle, and then watches. They are carried if, meanwhile:

- every reader gets at least 95% of its frames, and
- no camera falls behind: its frames are at most 150 ms later in the last quarter than in the first, by their medians.

Neither test counts what start-up cost. A job counts tenths of a second.
"""

import contextlib
import functools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from bench import footage
from bench.contenders.camera_work import READER_FPS, Arrival, log_path, read_log
from bench.processes import cpu_seconds, proportional_mib, runtime_pid, with_descendants
from bench.row import Contender, Figures, Row, Target, run_stream
from bench.work import Job
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, end

CAMERAS, CPU, MEMORY = "cameras", "% of a core each", "MiB each"
CORES, FIRST_TRIAL = 2, 2
LEAST_SHARE, MOST_SLIP_NS = 0.95, 150_000_000
# A shorter watch, as in a quick run, has too few frames to steer a search.
LEAST_SECONDS = 4


@dataclass(frozen=True)
class Trial:
    is_carried: bool
    cores_each: float
    mib_each: float


def keeps_up(arrivals: list[Arrival], start_ns: int, stop_ns: int) -> bool:
    lateness = [each.at_ns - each.timestamp_ns for each in arrivals if start_ns <= each.at_ns < stop_ns]
    if not lateness or len(lateness) < round(LEAST_SHARE * READER_FPS * (stop_ns - start_ns) / 1e9):
        return False
    quarter = max(len(lateness) // 4, 1)
    return statistics.median(lateness[-quarter:]) - statistics.median(lateness[:quarter]) <= MOST_SLIP_NS


@contextlib.contextmanager
def on_two_cores(*pids: int) -> Iterator[None]:
    """What these processes start meanwhile inherits the limit."""
    allowed = os.sched_getaffinity(0)
    try:
        for pid in pids:
            os.sched_setaffinity(pid, sorted(allowed)[:CORES])
        yield
    finally:
        for pid in pids:
            os.sched_setaffinity(pid, allowed)


def run_trial(runtime: PrivateRuntime, job: Job, command: list[str], daemons: list[int], cameras: int) -> Trial:
    folder = Path(tempfile.mkdtemp(dir=job.folder))
    transcript, logs = folder / "transcript.txt", [log_path(folder, number) for number in range(cameras)]
    variables = {"BENCH_CAMERAS": str(cameras), "BENCH_FOOTAGE": footage.camera(runtime), "BENCH_LOGS": str(folder)}
    with on_two_cores(os.getpid(), *daemons), contextlib.ExitStack() as stack, transcript.open("wb") as out:
        child = subprocess.Popen(command, cwd=REPOSITORY, env=runtime.env | variables, stdout=out, stderr=out)
        stack.callback(end, child)
        runtime.wait_until(lambda: child.poll() is not None or all(map(read_log, logs)))
        time.sleep(job.warm_up / 10)
        try:
            pids = with_descendants(child.pid, *daemons)
            before, start_ns = cpu_seconds(pids), time.monotonic_ns()
            time.sleep((job.count - job.warm_up) / 10)
            used, stop_ns = cpu_seconds(pids) - before, time.monotonic_ns()
            mib = proportional_mib(pids)
        except OSError as error:
            raise Failure(f"{transcript.read_text(errors='replace')}a process ended among {cameras} cameras") from error
        if child.poll() is not None or not any(map(read_log, logs)):
            raise Failure(f"{transcript.read_text(errors='replace')}{cameras} cameras did not run")
    is_carried = all(keeps_up(read_log(log), start_ns, stop_ns) for log in logs)
    return Trial(is_carried, used * 1e9 / (stop_ns - start_ns) / cameras, mib / cameras)


def largest(passes: Callable[[int], bool], guess: int) -> int:
    """A number that passes while the next does not, or 0. It takes doubling steps from the guess, and then bisects."""
    passed, failed, step = 0, 0, 1
    while failed != passed + 1:
        if passes(guess):
            passed, guess = guess, guess + step
        else:
            failed, guess = guess, guess - step
        step *= 2
        if failed and not passed < guess < failed:
            guess = (passed + failed) // 2
    return passed


def carried(command: list[str], uses_runtime: bool) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        daemons = [runtime_pid(runtime)] if uses_runtime else []
        trial = functools.cache(functools.partial(run_trial, runtime, job, command, daemons))
        cameras, first = FIRST_TRIAL, trial(FIRST_TRIAL)
        if job.count - job.warm_up >= 10 * LEAST_SECONDS:
            cameras = largest(lambda count: trial(count).is_carried, max(int(CORES / first.cores_each), 1))
        best = trial(cameras) if cameras else first
        return {CAMERAS: cameras if best.is_carried else 0, CPU: 100 * best.cores_each, MEMORY: best.mib_each}

    return take_turn


CAMERAS_ROW = Row(
    "1080p cameras at 15 fps that two cores carry, each read as 640×360 RGB at 5 fps",
    count=80,
    interval_ms=0,
    contenders={
        "tatolab": carried(run_stream("tatolab_cameras.py")[0], uses_runtime=True),
        # GStreamer's bindings are packaged for the system's Python.
        "appsink": carried(["/usr/bin/python3", "-m", "bench.contenders.appsink"], uses_runtime=False),
    },
    targets=[Target(CAMERAS, "tatolab", "≥", 1, "appsink")],
    turns=1,
)
