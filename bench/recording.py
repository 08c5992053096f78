"""Contenders that run `tatolab record` on a stream of tatolab_recorded.py. A job counts tenths of a second."""

import contextlib
import re
import shutil
import subprocess
import time
from pathlib import Path
from typing import Any

from bench.everyday import TATOLAB, status_sum
from bench.row import Contender, Figures
from bench.work import Job
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, end

RATE, DROPPED = "written/s", "dropped"
EARLY_MEMORY, LATE_MEMORY = "peak MiB, a fifth in", "peak MiB, at the end"


def _sample(runtime: PrivateRuntime, stream: str) -> tuple[float, int, float]:
    """The time, the bags that the recorder has taken, and the most memory that it has had."""
    graph: Any = runtime.ask(f"tatolab graph --stream {stream}")
    peak = status_sum(Path(f"/proc/{graph['nodes'][0]['components']['pid']}"), "VmHWM") / 1024
    return time.monotonic(), graph["links"][0]["metrics"]["received"], peak


def record(stream: str) -> Contender:
    """Frames come faster than they can be written, so only `bags` is to drop none."""

    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        folder = Path(job.folder)
        shutil.copy(REPOSITORY / "bench/contenders/tatolab_recorded.py", folder / "stream.py")
        transcript, file = folder / "transcript.txt", folder / "recording.mcap"

        with contextlib.ExitStack() as stack, transcript.open("ab") as out:

            def start(*args: str, until: str) -> subprocess.Popen[bytes]:
                child = subprocess.Popen([TATOLAB, *args], cwd=folder, env=runtime.env, stdout=out, stderr=out)
                stack.callback(end, child)
                if not runtime.wait_until(lambda: until in transcript.read_text(), seconds=20):
                    raise Failure(transcript.read_text())
                return child

            stack.callback(file.unlink, missing_ok=True)
            start("run", f"stream.py:{stream}", until="loaded")
            recorder = start("record", "--stream", stream, "--out", str(file), until="recording to")
            time.sleep(job.warm_up / 10)
            began, first, early_peak = _sample(runtime, f"record-{recorder.pid}")
            time.sleep((job.count - job.warm_up) / 10)
            ended, last, late_peak = _sample(runtime, f"record-{recorder.pid}")

        if recorder.returncode or not (result := re.search(r"bags written, (\d+) dropped", transcript.read_text())):
            raise Failure(transcript.read_text())
        figures = {RATE: (last - first) / (ended - began)}
        memory = {EARLY_MEMORY: early_peak, LATE_MEMORY: late_peak}
        return figures | ({DROPPED: int(result[1]), **memory} if stream == "bags" else {})

    return take_turn
