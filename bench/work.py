"""What every contender does alike: the messages, their checks, and the measuring. Only the standard library is used.

A contender is a sender and a receiver, each a process. They take their job from BENCH_JOB, and leave a report each.
BENCH_DAEMONS names any other processes that serve them, whose CPU time the receiver adds to its own.
"""

import json
import os
import time
from dataclasses import asdict, dataclass
from pathlib import Path

# How many messages may wait for the receiver: ZeroMQ's default.
QUEUE = 1000


@dataclass(frozen=True)
class Job:
    folder: str
    warm_up: int  # messages that are checked but not measured
    count: int  # of all messages
    interval_ms: int  # 0 for as fast as it goes

    def to_text(self) -> str:
        return json.dumps(asdict(self))


@dataclass(frozen=True)
class Report:
    measured: int  # how many messages
    seconds: float
    cpu_seconds: float  # of all the process's threads
    latencies_ns: list[int]


def current_job() -> Job:
    return Job(**json.loads(os.environ["BENCH_JOB"]))


def cpu_seconds_of(pid: int) -> float:
    return time.clock_gettime(~pid << 3 | 2)  # the clock that clock_getcpuclockid gives, which Python lacks


class Side:
    """Counts one side's messages, and times those after the warm-up."""

    def __init__(self, role: str, daemons: list[int]) -> None:
        self.daemons = daemons
        self.job = current_job()
        self.path = Path(self.job.folder, f"{role}.json")
        self.index = 0
        self.done = False
        self.latencies: list[int] = []
        self.milestone = self.job.warm_up

    def pass_milestone(self) -> None:
        now, cpu = time.perf_counter(), time.process_time() + sum(map(cpu_seconds_of, self.daemons))
        if self.index == self.job.warm_up:
            self.start, self.start_cpu, self.milestone = now, cpu, self.job.count
            return
        report = Report(
            self.index - self.job.warm_up, now - self.start, cpu - self.start_cpu, self.latencies[self.job.warm_up :]
        )
        self.path.write_text(json.dumps(asdict(report)))
        self.done = True


class Sending(Side):
    def __init__(self) -> None:
        super().__init__("sender", [])

    def message(self) -> dict[str, int | float]:
        return {"i": self.index, "value": 0.25, "sent_ns": time.monotonic_ns()}

    def sleep_until_due(self) -> None:
        interval = self.job.interval_ms / 1000
        time.sleep(interval - time.monotonic() % interval)

    def sent(self) -> None:
        self.index += 1
        if self.index == self.milestone:
            self.pass_milestone()

    def wait_for_receiver(self) -> None:
        while not Path(self.job.folder, "receiver.json").exists():
            time.sleep(0.01)


class Receiving(Side):
    def __init__(self) -> None:
        super().__init__("receiver", [int(pid) for pid in os.environ.get("BENCH_DAEMONS", "").split()])
        self.is_paced = self.job.interval_ms > 0

    def received(self, index: int, sent_ns: int) -> None:
        if self.is_paced:
            self.latencies.append(time.monotonic_ns() - sent_ns)
        if index != self.index:
            raise RuntimeError(f"message {index} came in place of {self.index}")
        self.index += 1
        if self.index == self.milestone:
            self.pass_milestone()
