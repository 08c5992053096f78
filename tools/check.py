"""`./x test`: runs every stage, whatever fails, and ends with the totals."""

import argparse
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path
from xml.etree import ElementTree

from tools import sanitizers
from tools.private_runtime import test_files

REPOSITORY = Path(__file__).resolve().parents[1]
BUILDS = REPOSITORY / "build"
CORES = len(os.sched_getaffinity(0))
PYTHON = [sys.executable, "-m"]
# The linters come pinned from requirements-dev.txt, since each version has other opinions.
TOOLS = Path(sys.executable).parent

Command = Sequence[str | Path]
# A stage gives one of these for each thing that it checked: whether that passed.
Verdicts = Iterable[bool]


def run(command: Command, *, quiet: bool = True, env: dict[str, str] | None = None) -> bool:
    """A quiet command's output shows only if it fails."""
    output = subprocess.PIPE if quiet else None
    try:
        done = subprocess.run(
            command, cwd=REPOSITORY, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT
        )
    except OSError as error:
        print(f"cannot run {command[0]}: {error.strerror}")
        return False
    if quiet and done.returncode:
        print(done.stdout.decode(errors="replace") or f"{command[0]} ended with status {done.returncode}")
    return done.returncode == 0


def run_tests(command: Command, results: Path, env: dict[str, str] | None = None) -> Verdicts:
    """Runs a command that writes JUnit XML to `results`. A skipped test has not passed."""
    results.unlink(missing_ok=True)
    ended_well = run(command, quiet=False, env=env)
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else ()
    verdicts = [not {part.tag for part in case} & {"failure", "error", "skipped"} for case in cases]
    if not verdicts or (all(verdicts) and not ended_well):
        print(f"The run failed, or ran nothing, and {results} does not say why")
        verdicts.append(False)
    return verdicts


def c_files(pattern: str) -> list[Path]:
    folders = ("bench", "examples", "include", "src", "tests")
    return sorted(file for folder in folders for file in (REPOSITORY / folder).rglob(pattern))


@cache
def configure(preset: str) -> bool:
    return run(["cmake", "--preset", preset])


@cache
def build(preset: str, target: str = "all") -> bool:
    return configure(preset) and run(["cmake", "--build", BUILDS / preset, "--target", target, "--", "-k0"])


def check_format() -> Verdicts:
    yield run([TOOLS / "clang-format", "--dry-run", "--Werror", *c_files("*.[ch]")])
    yield run([*PYTHON, "ruff", "format", "--diff"])


def check_layout() -> Verdicts:
    yield run([*PYTHON, "tools.layout"])


def check_dockerfile() -> Verdicts:
    yield run([TOOLS / "hadolint", "Dockerfile"])


def check_python() -> Verdicts:
    yield run([*PYTHON, "ruff", "check"])
    yield run([*PYTHON, "mypy", "-p", "tatolab", "-p", "tools", "-p", "bench"])
    # One at a time, as their modules have the same names.
    for example in sorted(REPOSITORY.glob("examples/*/stream.py")):
        env = dict(os.environ, MYPYPATH=str(example.parent))
        yield run([*PYTHON, "mypy", "--explicit-package-bases", "--exclude=/test_[^/]*$", example.parent], env=env)


def check_tidy() -> Verdicts:
    tidy: Command = [TOOLS / "clang-tidy", "--quiet", "-p", BUILDS / "tidy"]
    commands = [[*tidy, file] for file in c_files("*.c")]
    with ThreadPoolExecutor(CORES) as pool:
        # That preset's commands are Clang's own. The folder is another, as its tests may be building meanwhile.
        configured = run(["cmake", "--preset", "tsan", "-B", BUILDS / "tidy"])
        yield configured and all(list(pool.map(run, commands)))


def test_c(preset: str) -> Verdicts:
    if not build(preset, "c-tests"):
        return [False]
    results = BUILDS / preset / "ctest.xml"
    options = ["--output-on-failure", "--no-tests=error", f"-j{CORES}", "--output-junit", str(results)]
    return run_tests(["ctest", "--test-dir", BUILDS / preset, *options], results)


@cache
def collect_tests() -> None:
    """Any failure shows again in the run itself."""
    env = {**os.environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([*PYTHON, "pytest", "--collect-only"], cwd=REPOSITORY, env=env, capture_output=True, check=False)


def pytest(preset: str, env: dict[str, str], *options: str) -> Verdicts:
    if not build(preset):
        return [False]
    results = BUILDS / preset / "pytest.xml"
    # The tests often wait, so there are more workers than cores. A file stays with one, so its fixtures are made once.
    workers = [f"--numprocesses={min(CORES + 2, 8)}", "--dist=loadfile", "--no-loadscope-reorder"]
    command = [*PYTHON, "pytest", "-q", "-rfEs", *workers, f"--junit-xml={results}", *options]
    # numpy's idle threads spin as it is imported, which is a third of what a node with numpy costs to start.
    env = {**os.environ, **env, "TATOLAB_BUILD": str(BUILDS / preset), "OPENBLAS_NUM_THREADS": "1"}
    # The tests are compiled once here, and not by every worker.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    collect_tests()
    return run_tests(command, results, env)


def pytest_under_asan() -> Verdicts:
    if not (build("asan") and build("dev", "tl_cli")):
        yield False
        return
    folder = BUILDS / "asan/sanitizers"
    env = sanitizers.prepare(BUILDS / "asan", folder) | {"TATOLAB_QUICK": str(BUILDS / "dev/bin/tatolab")}
    about_other_things = "tests/install/test_install.py", "tests/shm/test_memory_order.py", "tests/docs"
    yield from pytest("asan", env, *(f"--ignore={path}" for path in about_other_things))
    reports = sanitizers.reports(folder)
    for report in reports[:5]:
        print(f"{report}:\n{report.read_text(errors='replace')}")
    if reports:
        print(f"{len(reports)} sanitizer reports are in {folder}")
    yield not reports


STAGES: dict[str, Callable[[], Verdicts]] = {
    "format": check_format,
    "layout": check_layout,
    "python": check_python,
    "dockerfile": check_dockerfile,
    "tidy": check_tidy,
    "c": partial(test_c, "dev"),
    "c-asan": partial(test_c, "asan"),
    "c-tsan": partial(test_c, "tsan"),
    "pytest": partial(pytest, "dev", {}),
    "pytest-asan": pytest_under_asan,
}

# What `./x test quick` runs: the core, the SDK, and one pass through each of the other parts.
QUICK_TESTS = """
    supervision links loading projects sdk_nodes sdk_bags harness cli cli_run kept reload tap exchange c_nodes
    builtins examples doorbell codec opus ui_server bridge
"""
QUICK_STAGES: dict[str, Callable[[], Verdicts]] = {
    **{name: STAGES[name] for name in ("format", "layout", "python", "c")},
    "pytest-quick": partial(pytest, "dev", {}, *test_files(QUICK_TESTS)),
}

# These only compute, so they can use the time in which the tests wait.
BACKGROUND = ("format", "layout", "python", "dockerfile", "tidy")


def run_stage(name: str) -> tuple[Counter[bool], str]:
    """Its counts, and its row of the summary."""
    print(f"== {name}")
    start = time.monotonic()
    try:
        counts = Counter((STAGES | QUICK_STAGES)[name]())
    except (OSError, ElementTree.ParseError, subprocess.CalledProcessError) as error:
        print(error)
        counts = Counter([False])
    verdict = f"{counts[False]} FAILED" if counts[False] else "ok"
    return counts, f"{name:<12} {counts.total():>4} checks {time.monotonic() - start:>5.0f} s  {verdict}"


def run_stages(names: list[str]) -> list[tuple[Counter[bool], str]]:
    # On Linux a thread has a priority of its own, which its children inherit.
    with ThreadPoolExecutor(1, initializer=partial(os.nice, 19)) as background:
        later = [background.submit(run_stage, name) for name in names if name in BACKGROUND]
        results = [run_stage(name) for name in names if name not in BACKGROUND]
        return [stage.result() for stage in later] + results


def main() -> int:
    parser = argparse.ArgumentParser(prog="./x test", description="Runs every check, or only the stages named.")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"{', '.join(STAGES)}; or quick")
    words = parser.parse_args().stages or list(STAGES)
    if unknown := [word for word in words if word not in STAGES and word != "quick"]:
        parser.error(f"there is no stage {unknown[0]}. The stages: {', '.join(STAGES)}; or quick")
    names = list(dict.fromkeys(name for word in words for name in (QUICK_STAGES if word == "quick" else [word])))

    counts, rows = zip(*run_stages(names), strict=True)
    total: Counter[bool] = sum(counts, Counter())
    print("", *rows, f"{total[True]} passed, {total[False]} failed", sep="\n")
    return 1 if total[False] else 0


if __name__ == "__main__":
    sys.exit(main())
