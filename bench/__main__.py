"""`./x bench`: runs each row's contenders in turns, and prints the median turn of each, with ratios."""

import argparse
import os
import platform
import re
import statistics
import sys
import tempfile
from pathlib import Path

from bench.report import write_report
from bench.results import Result, print_result
from bench.row import Figures, Row
from bench.rows import ROWS
from bench.work import Job
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, private_runtime

REPORTS = REPOSITORY / "build/bench"


def measure(runtime: PrivateRuntime, row: Row, quick: bool) -> Result:
    turns, count = (1, max(row.count // 10, 1)) if quick else (row.turns, row.count)
    warm_up = max(count // 4, 1)
    taken: dict[str, list[Figures]] = {name: [] for name in row.contenders}
    failures = {}
    for turn in range(turns):
        for name in list(taken)[:: -1 if turn % 2 else 1]:  # so that none always goes first
            job = Job(tempfile.mkdtemp(dir=runtime.folder), warm_up, warm_up + count, row.interval_ms)
            try:
                taken[name].append(row.contenders[name](runtime, job))
            except Failure as failure:
                failures[name] = str(failure)
                del taken[name]
    # What must never happen is judged by the worst turn.
    never = {target.figure for target in row.targets if target.bound == 0}
    medians = {
        name: {
            figure: (max if figure in never else statistics.median)([each[figure] for each in its]) for figure in its[0]
        }
        for name, its in taken.items()
    }
    return Result(row, medians, failures)


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{model[1] if model else platform.machine()}, {cores} cores, Python {platform.python_version()}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x bench", description="Measures Tatolab beside its peers.")
    parser.add_argument("--row", action="append", choices=ROWS, help="measure only this; may be repeated")
    parser.add_argument("--quick", action="store_true", help="one short turn, which only shows that it all runs")
    args = parser.parse_args()

    print(f"{describe_machine()}. Every message is checked. Figures are medians over turns.")
    results = []
    with private_runtime() as runtime:
        for row in (ROWS[name] for name in args.row or ROWS):
            print(f"\n{row.title}")
            results.append(measure(runtime, row, args.quick))
            print_result(results[-1])
    if not args.row and not args.quick:
        write_report(results, describe_machine(), REPORTS)
        print(f"\nThe table and the plot are in {REPORTS}")
    # A peer may not run on this machine. We must.
    if any(ours in result.failures for result in results for ours in result.row.ours()):
        sys.exit("error: Tatolab failed a row, for the reason above")


if __name__ == "__main__":
    main()
