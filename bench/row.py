"""What a row of the benchmark is made of: contenders, their figures, and targets."""

import contextlib
import json
import operator
import statistics
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from bench.work import Job, Report
from tools.private_runtime import BIN, REPOSITORY, Failure, PrivateRuntime, end

SECONDS_A_TURN = 60
RELATIONS = {"≤": operator.le, "<": operator.lt, "≥": operator.ge}

# Values by the figure's name, which holds its unit.
Figures = dict[str, float]
# Takes one turn, in the job's empty folder. Raises Failure if it will not run, or loses a message.
Contender = Callable[[PrivateRuntime, Job], Figures]


@dataclass(frozen=True)
class Target:
    """Reads as a sentence: the `figure` of `ours` is `relation` `bound` times that of `beside`.

    With no `beside`, the bound is in the figure's own unit.
    """

    figure: str
    ours: str
    relation: str
    bound: float
    beside: str | None = None

    def is_met_by(self, value: float) -> bool:
        return bool(RELATIONS[self.relation](value, self.bound))


@dataclass(frozen=True)
class Row:
    title: str
    count: int  # of measured messages in a turn
    interval_ms: int
    contenders: dict[str, Contender]  # the first is compared with each of the others
    targets: list[Target] = field(default_factory=list)
    turns: int = 5
    other_pairs: list[tuple[str, str]] = field(default_factory=list)  # compared, with no target

    def ours(self) -> set[str]:
        return {next(iter(self.contenders)), *(target.ours for target in self.targets)}


@dataclass(frozen=True)
class Figure:
    name: str
    of_turn: Callable[[Report, Report], float]  # from the sender's report and the receiver's


def percentile_us(report: Report, rank: int) -> float:
    return statistics.quantiles(report.latencies_ns, n=100, method="inclusive")[rank - 1] / 1000


MEDIAN = Figure("median µs", lambda _, receiver: percentile_us(receiver, 50))
P99 = Figure("p99 µs", lambda _, receiver: percentile_us(receiver, 99))
CPU = Figure("% of a core", lambda *sides: sum(100 * side.cpu_seconds / side.seconds for side in sides))
RATE = Figure("thousands/s", lambda _, receiver: receiver.measured / receiver.seconds / 1000)


def run_commands(
    runtime: PrivateRuntime, job: Job, commands: list[list[str]], file_name: str = "transcript.txt"
) -> str:
    """Runs them all at once, in the repository's root, with the job in BENCH_JOB. Returns what they printed."""
    transcript, env = Path(job.folder, file_name), runtime.env | {"BENCH_JOB": job.to_text()}
    with contextlib.ExitStack() as stack, transcript.open("ab") as file:
        children = []
        try:
            for command in commands:
                children.append(subprocess.Popen(command, cwd=REPOSITORY, env=env, stdout=file, stderr=file))
                stack.callback(end, children[-1])
            # The receiver is last. If it fails, its sender would wait for ever.
            if any(child.wait(SECONDS_A_TURN) for child in reversed(children)):
                raise Failure(transcript.read_text(errors="replace").strip() or "it failed, and printed nothing")
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Failure(f"{transcript.read_text(errors='replace')}{error}") from error
    return transcript.read_text(errors="replace")


def pair(commands: list[list[str]], figures: list[Figure]) -> Contender:
    """A contender whose commands leave sender.json and receiver.json, each a Report, in the job's folder."""

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        printed = run_commands(runtime, job, commands)
        # A side writes its report only after its last message, and the receiver checks each one's number.
        reports = [Path(job.folder, f"{role}.json") for role in ("sender", "receiver")]
        if not all(report.exists() for report in reports):
            raise Failure(f"{printed}not every message was delivered")
        sender, receiver = (Report(**json.loads(report.read_text())) for report in reports)
        return {figure.name: figure.of_turn(sender, receiver) for figure in figures}

    return take_turn


def run_stream(target: str) -> list[list[str]]:
    return [[str(BIN / "tatolab"), "run", "--strict", f"bench/contenders/{target}"]]
