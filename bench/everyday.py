"""Contenders that time a command or a save, or weigh a stream at rest."""

import contextlib
import os
import re
import shutil
import statistics
import subprocess
import sys
import time
import venv
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.row import Contender, Figures
from bench.work import Job
from tools.private_runtime import BIN, REPOSITORY, Failure, PrivateRuntime, end

TIME = "median ms"
WAKE_UPS, RUNTIME_MEMORY, SHARED_MEMORY = "wake-ups/s", "runtime MiB", "shared MiB"
NODE_MEMORY, BARE_MEMORY, NODE_EXCESS = "node MiB", "bare Python MiB", "node - bare MiB"
TATOLAB = str(BIN / "tatolab")
# These change how long Python and numpy take to start, and users do not have them set.
UNUSUAL = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "PYTHONDONTWRITEBYTECODE")
# The runtime sweeps the frame pool once, 2 s after the stream before this one has ended.
SETTLE_SECONDS, REST_SECONDS = 2.5, 2


def usual_env(runtime: PrivateRuntime) -> dict[str, str]:
    return {key: value for key, value in runtime.env.items() if key not in UNUSUAL}


def bare_python(project: Path) -> str:
    """Makes the project an empty venv, where no package's start-up hook slows Python or adds to its memory."""
    venv.create(project / ".venv", symlinks=True)
    return str(project / ".venv/bin/python")


@contextlib.contextmanager
def live_stream(runtime: PrivateRuntime, project: Path, file: str, *args: str) -> Iterator[Callable[[int], Path]]:
    """Runs a copy of `file` until the block ends. Gives a function that waits for a version's bags to arrive."""
    shutil.copy(REPOSITORY / "bench/contenders" / file, project / "stream.py")
    transcript = project / "transcript.txt"
    with transcript.open("wb") as out:
        child = subprocess.Popen([TATOLAB, *args], cwd=project, env=usual_env(runtime), stdout=out, stderr=out)

    def arrival(version: int) -> Path:
        path = project / f"arrived-{version}"
        runtime.wait_until(lambda: path.exists() or child.poll() is not None)
        if not path.exists():
            raise Failure(f"{transcript.read_text(errors='replace')}its bags did not arrive")
        time.sleep(SETTLE_SECONDS)
        return path

    try:
        arrival(0)
        yield arrival
    finally:
        end(child)


def median_ms(job: Job, times_ns: list[int]) -> Figures:
    return {TIME: statistics.median(times_ns[job.warm_up :]) / 1e6}


def time_command(runtime: PrivateRuntime, job: Job, command: list[str], expected: bytes = b"") -> Figures:
    times, env = [], usual_env(runtime)
    for _ in range(job.count):
        start = time.monotonic_ns()
        done = subprocess.run(command, cwd=job.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        times.append(time.monotonic_ns() - start)
        if done.returncode or expected not in done.stdout:
            raise Failure(done.stdout.decode(errors="replace"))
    return median_ms(job, times)


def graph(runtime: PrivateRuntime, job: Job) -> Figures:
    with live_stream(runtime, Path(job.folder), "tatolab_saved.py", "run", "--strict"):
        return time_command(runtime, job, [TATOLAB, "graph"], expected=b'"wired"')


def python_start(runtime: PrivateRuntime, job: Job) -> Figures:
    return time_command(runtime, job, [bare_python(Path(job.folder)), "-c", "pass"])


def import_numpy(runtime: PrivateRuntime, job: Job) -> Figures:
    return time_command(runtime, job, [sys.executable, "-c", "import numpy"])


def save(stream_file: str, setting: str) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        file, times = Path(job.folder, "stream.py"), []
        with live_stream(runtime, file.parent, stream_file, "dev", "--strict", "--set", setting) as arrival:
            for version in range(1, job.count + 1):
                text = re.sub(r"VERSION = \d+", f"VERSION = {version}", file.read_text())
                start = time.monotonic_ns()
                file.write_text(text)
                times.append(int(arrival(version).read_text()) - start)
        return median_ms(job, times)

    return take_turn


def status_sum(folder: Path, key: str) -> int:
    return sum(map(int, re.findall(rf"{key}:\s*(\d+)", (folder / "status").read_text())))


def resident_mib(pid: int) -> float:
    return status_sum(Path(f"/proc/{pid}"), "VmRSS") / 1024


def switches(pids: list[int]) -> int:
    return sum(status_sum(task, "ctxt_switches") for pid in pids for task in Path(f"/proc/{pid}/task").iterdir())


def shared_bytes(pids: list[int]) -> dict[int, int]:
    """What is filled of each memfd that these processes hold, by inode."""
    sizes = {}
    for path in (path for pid in pids for path in Path(f"/proc/{pid}/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):  # closed meanwhile
            if os.readlink(path).startswith("/memfd:"):
                status = path.stat()
                sizes[status.st_ino] = status.st_blocks * 512
    return sizes


def bare_resident_mib(python: str, env: dict[str, str]) -> float:
    command = [python, "-c", "print(flush=True); input()"]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdout
        child.stdout.readline()
        resident = resident_mib(child.pid)
        child.communicate(b"\n")
    return resident


def idle(runtime: PrivateRuntime, job: Job) -> Figures:
    project = Path(job.folder)
    bare = bare_resident_mib(bare_python(project), usual_env(runtime))
    runtime_pid = runtime.ask("tatolab streams --json")["runtime"]["pid"]
    older = shared_bytes([runtime_pid])
    # Not --strict, which has the runtime check the counters on a timer.
    with live_stream(runtime, project, "tatolab_idle.py", "run"):
        nodes = [node["components"]["pid"] for node in runtime.ask("tatolab graph --stream idle")["nodes"]]
        pids = [runtime_pid, *nodes]
        time.sleep(SETTLE_SECONDS)
        before = switches(pids)
        time.sleep(REST_SECONDS)
        wake_ups, node = switches(pids) - before, max(map(resident_mib, nodes))
        return {
            WAKE_UPS: wake_ups / REST_SECONDS,
            RUNTIME_MEMORY: resident_mib(runtime_pid),
            NODE_MEMORY: node,
            BARE_MEMORY: bare,
            NODE_EXCESS: node - bare,
            SHARED_MEMORY: sum(size for inode, size in shared_bytes(pids).items() if inode not in older) / 2**20,
        }
