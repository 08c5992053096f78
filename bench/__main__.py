"""`./x bench`: runs each row's contenders in turns, and prints the median turn of each, with ratios."""

import argparse
import contextlib
import json
import os
import platform
import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.rows import ROWS, Commands, Row
from bench.work import Job, Report
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, end, private_runtime

SECONDS_A_TURN = 120


def run_commands(commands: Commands, env: dict[str, str], transcript: Path) -> bool:
    with contextlib.ExitStack() as stack, transcript.open("ab") as file:
        children = []
        for command in commands:
            children.append(subprocess.Popen(command, cwd=REPOSITORY, env=env, stdout=file, stderr=file))
            stack.callback(end, children[-1])
        try:
            # The receiver is last. If it fails, its sender would wait for ever.
            return all(child.wait(SECONDS_A_TURN) == 0 for child in reversed(children))
        except subprocess.TimeoutExpired:
            return False


def take_turn(runtime: PrivateRuntime, row: Row, contender: str, count: int) -> list[float]:
    folder = Path(tempfile.mkdtemp(dir=runtime.folder))
    warm_up = max(count // 4, 1)
    job = Job(str(folder), warm_up, warm_up + count, row.interval_ms)
    transcript = folder / "transcript.txt"
    # A side writes its report only after its last message, and the receiver checks each one's number.
    reports = [folder / "sender.json", folder / "receiver.json"]
    ended_well = run_commands(row.contenders[contender], runtime.env | {"BENCH_JOB": job.to_text()}, transcript)
    if not ended_well or not all(report.exists() for report in reports):
        raise Failure(f"{transcript.read_text()}error: {contender} did not deliver every message")
    sender, receiver = (Report(**json.loads(report.read_text())) for report in reports)
    return [figure.of_turn(sender, receiver) for figure in row.figures]


def measure(runtime: PrivateRuntime, row: Row, turns: int, count: int) -> dict[str, list[float]]:
    results: dict[str, list[list[float]]] = {contender: [] for contender in row.contenders}
    for turn in range(turns):
        for contender in list(row.contenders)[:: -1 if turn % 2 else 1]:  # so that none always goes first
            results[contender].append(take_turn(runtime, row, contender, count))
    return {name: [statistics.median(each) for each in zip(*taken, strict=True)] for name, taken in results.items()}


def print_table(row: Row, results: dict[str, list[float]]) -> None:
    (first, ours), *others = results.items()
    lines = [("", [figure.name for figure in row.figures])]
    lines += [(name, [f"{value:.1f}" for value in values]) for name, values in results.items()]
    lines += [(f"{first} / {name}", [f"{a / b:.2f}x" for a, b in zip(ours, its, strict=True)]) for name, its in others]
    for label, cells in lines:
        print(f"  {label:<28}", *(f"{cell:>12}" for cell in cells))


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x bench", description="Measures Tatolab beside its peers.")
    parser.add_argument("--row", action="append", choices=ROWS, help="measure only this; may be repeated")
    parser.add_argument("--quick", action="store_true", help="one short turn, which only shows that it all runs")
    args = parser.parse_args()
    turns, share = (1, 10) if args.quick else (5, 1)

    print(f"{describe_machine()}. Every message is checked. Figures are medians over turns: {turns}.")
    with private_runtime() as runtime:
        for row in (ROWS[name] for name in args.row or ROWS):
            print(f"\n{row.title}")
            print_table(row, measure(runtime, row, turns, row.count // share))


if __name__ == "__main__":
    main()
