"""Turns of a stream in C while `tatolab tap -f` follows its sender."""

import contextlib
import functools
import json
import re
import shlex
import subprocess
from collections.abc import Callable
from pathlib import Path

from bench.c_programs import PROGRAMS, build, read_report, write_script
from bench.row import CPU, MEDIAN, P99, SECONDS_A_TURN, Contender, Figures
from bench.work import Job
from tools.private_runtime import BIN, REPOSITORY, Failure, PrivateRuntime, end

FIRST_NUMBER = 65536  # as in contenders/c/work.h
INSTRUCTIONS = "the writer's instructions a bag"
BOTH_ENDS = "with the reader's"
BAGS_A_SECOND = "bags/s"
DROPPED = "dropped"
MISSED = "missed by taps"


def ends_with_bag(path: Path, number: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        return re.search(rb'"i": ?%d\b.*\n' % number, file.read()) is not None


def count_missed(path: Path, job: Job) -> int:
    seen = {json.loads(line)["bag"]["i"] for line in path.read_text().splitlines()}
    return len(set(range(FIRST_NUMBER, FIRST_NUMBER + job.count)) - seen)


def run_tapped(runtime: PrivateRuntime, job: Job, function: str, taps: int, traces: bool = False) -> int:
    """Returns how many bags the taps missed, all together."""
    folder, env = Path(job.folder), runtime.env | {"BENCH_JOB": job.to_text()}
    transcript, outputs = folder / "transcript.txt", [folder / f"tap-{number}.jsonl" for number in range(taps)]
    with contextlib.ExitStack() as stack:
        complaints = stack.enter_context(transcript.open("ab"))
        children = []

        def start(output: Path, *words: str) -> None:
            with output.open("ab") as file:
                command = [str(BIN / "tatolab"), *words]
                children.append(subprocess.Popen(command, cwd=REPOSITORY, env=env, stdout=file, stderr=complaints))
            stack.callback(end, children[-1])

        def await_that(condition: Callable[[], bool]) -> None:
            def has_failed() -> bool:
                return any(child.poll() is not None for child in children)

            if not runtime.wait_until(lambda: has_failed() or condition(), SECONDS_A_TURN) or has_failed():
                raise Failure(f"{transcript.read_text(errors='replace')}the tapped stream did not run to its end")

        start(transcript, "run", "--name", "tapped", f"bench/contenders/tatolab_c.py:{function}")
        await_that((folder / "greeting").exists)
        for output in outputs:
            start(output, "tap", "tapped/sender/out", "-f")
        await_that(lambda: all(output.stat().st_size for output in outputs))
        if traces:
            start(folder / "trace.txt", "trace", "tapped/sender/out", "--count", "100000", "--window", "10m")
            await_that(lambda: "tatolab-ring" in Path(f"/proc/{children[-1].pid}/maps").read_text())
        (folder / "go").touch()
        await_that(lambda: all((folder / f"{role}.json").exists() for role in ("sender", "receiver")))
        await_that(lambda: all(ends_with_bag(output, FIRST_NUMBER + job.count - 1) for output in outputs))
    return sum(count_missed(output, job) for output in outputs)


@functools.cache
def build_unobserved(runtime: PrivateRuntime) -> Path:
    """libtatolab without the code that serves the history and traces."""
    folder = PROGRAMS / "unobserved"
    runtime.shell(f"cmake --preset release -B {shlex.quote(str(folder))} -DCMAKE_C_FLAGS=-DTL_OBSERVES=0")
    runtime.shell(f"cmake --build {shlex.quote(str(folder))} --target tatolab")
    return next(folder.rglob("libtatolab.so"))


def instructions(*, taps: int = 0, traces: bool = False, observes: bool = True) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        preload = [] if observes else ["env", f"LD_PRELOAD={build_unobserved(runtime)}"]
        for role in "sender", "receiver":
            valgrind = ["valgrind", "-q", "--tool=callgrind", "--vgdb=no", f"--callgrind-out-file={job.folder}/{role}"]
            # The second dump is the one that is read. --zero-before would leave in it some counts from before.
            span = ["--dump-before=begin_measuring", "--dump-before=end_measuring"]
            write_script(Path(job.folder, f"counted-{role}"), [*preload, *valgrind, *span, build(runtime, "nodes")])
        missed = run_tapped(runtime, job, "under_callgrind", taps, traces)

        def count(role: str) -> float:
            if not (total := re.search(r"^totals: (\d+)", Path(job.folder, f"{role}.2").read_text(), re.MULTILINE)):
                raise Failure("callgrind counted nothing")
            return int(total[1]) / read_report(job, role).measured

        return {INSTRUCTIONS: count("sender"), BOTH_ENDS: count("sender") + count("receiver"), MISSED: missed}

    return take_turn


def at_5_khz(taps: int) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        build(runtime, "nodes")
        missed = run_tapped(runtime, job, "at_5_khz", taps)
        sender, receiver = read_report(job, "sender"), read_report(job, "receiver")
        counts = {BAGS_A_SECOND: sender.measured / sender.seconds, DROPPED: sender.measured - receiver.measured}
        return counts | {MISSED: missed} | {each.name: each.of_turn(sender, receiver) for each in (MEDIAN, P99, CPU)}

    return take_turn
