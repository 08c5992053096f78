"""`./x fuzz`: runs the libFuzzer and Atheris targets of tests/fuzz, as many at once as there are cores."""

import argparse
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from tools.check import BUILDS, CORES, REPOSITORY, build, run

SOURCES = REPOSITORY / "tests/fuzz"
BUILD = Path(os.environ.get("TATOLAB_FUZZ_BUILD", BUILDS / "fuzz")).absolute()
IN_C = [file.stem.removeprefix("fuzz_") for file in SOURCES.glob("fuzz_*.c")]
IN_PYTHON = [file.stem.removeprefix("fuzz_") for file in SOURCES.glob("fuzz_*.py")]
TARGETS = sorted(IN_C + IN_PYTHON)
LAST_LINE = re.compile(r"#(\d+)\s+DONE\s+cov: (\d+)")


def command_of(target: str) -> list[str]:
    if target in IN_C:
        return [str(BUILD / f"tests/fuzz/fuzz_{target}")]
    # The `fuzz` preset's extension would need libFuzzer and the sanitizers in Python itself.
    path = os.pathsep.join(filter(None, [str(BUILDS / "dev/python"), os.environ.get("PYTHONPATH")]))
    return ["env", f"PYTHONPATH={path}", sys.executable, str(SOURCES / f"fuzz_{target}.py")]


def build_targets(targets: list[str]) -> bool:
    if set(targets) & set(IN_PYTHON) and not build("dev"):
        return False
    programs = [f"fuzz_{target}" for target in targets if target in IN_C]
    return not programs or (
        run(["cmake", "--preset", "fuzz", "-B", BUILD]) and run(["cmake", "--build", BUILD, "-t", *programs])
    )


def fuzz(seconds: int, target: str) -> bool:
    # New inputs go to the first folder, so the committed corpus stays small and the next run starts where this ends.
    folder = BUILD / "runs" / target
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    program = command_of(target)
    limits = [f"-max_total_time={seconds}", "-max_len=8192", "-timeout=30", f"-artifact_prefix={folder}/"]
    command: list[str | Path] = [*program, *limits, folder / "corpus", SOURCES / "corpus" / target]
    with (folder / "log").open("wb") as log:
        env = {"UBSAN_OPTIONS": "print_stacktrace=1", **os.environ}
        done = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    text = (folder / "log").read_text(errors="replace")
    if done.returncode == 0 and (totals := LAST_LINE.search(text)):
        print(f"{target:<12} {int(totals[1]):>12,} inputs {int(totals[2]):>6,} edges  ok")
        return True
    report = [line[:200] for line in text.splitlines() if not line.startswith(("#", "INFO:", "\tNEW_FUNC"))]
    print(
        f"{target:<12} FAILED. To repeat it: {shlex.join(program)} FILE", *report[:60], f"More: {folder}/log", sep="\n"
    )
    return False


def main() -> int:
    parser = argparse.ArgumentParser(prog="./x fuzz", description="Fuzzes every parser, or only those named.")
    parser.add_argument("--seconds", type=int, default=300, help="for each target; 300 by default")
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    options = parser.parse_intermixed_args()
    targets = list(dict.fromkeys(options.targets)) or TARGETS
    if unknown := [target for target in targets if target not in TARGETS]:
        parser.error(f"there is no target {unknown[0]}. The targets: {', '.join(TARGETS)}")
    if options.seconds < 1:
        parser.error("--seconds takes 1 or more")

    if not build_targets(targets):
        return 1
    print(f"Fuzzing for {options.seconds} s each: {', '.join(targets)}")
    with ThreadPoolExecutor(CORES) as pool:
        verdicts = list(pool.map(partial(fuzz, options.seconds), targets))
    print(f"{verdicts.count(True)} passed, {verdicts.count(False)} failed")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
