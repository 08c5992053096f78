"""Contenders that show 720p through WebViewer to some clients, which ask as its page does. A job counts tenths of a
second."""

import contextlib
import http.client
import re
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from bench.everyday import TATOLAB
from bench.row import Contender, Figures
from bench.work import Job
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, end

MEDIAN, WORST, RATE, CPU = "median ms", "p99 ms", "frames/s", "viewer, % of a core"
FILM = "-f lavfi -i testsrc2=s=1280x720:r=30:d=2,noise=alls=8:allf=t -pix_fmt yuv420p -preset veryfast"


def _watch(authority: str, token: str, seconds: float) -> list[float]:
    """The milliseconds from each frame's timestamp until its last byte had come."""
    delays, frame, until = [], "0", time.monotonic() + seconds
    with contextlib.closing(http.client.HTTPConnection(authority, timeout=10)) as connection:
        while time.monotonic() < until:
            connection.request("GET", f"/frame.jpg?after={frame}&token={token}")
            response = connection.getresponse()
            if not response.read().startswith(b"\xff\xd8"):
                raise Failure(f"the viewer sent no JPEG, but status {response.status}")
            frame = response.headers["X-Frame"]
            delays.append((time.monotonic_ns() - int(response.headers["X-Timestamp-Ns"])) / 1e6)
    return delays


def viewed(clients: int) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        folder, seconds = Path(job.folder), (job.count - job.warm_up) / 10
        shutil.copy(REPOSITORY / "bench/contenders/tatolab_viewed.py", folder / "stream.py")
        subprocess.run(["ffmpeg", "-v", "error", *FILM.split(), folder / "film.mp4"], check=True)
        transcript = folder / "transcript.txt"

        def cpu_ns() -> int:
            nodes = runtime.ask("tatolab graph --stream viewed")["nodes"]
            return next(int(node["components"]["metrics"]["cpu_time_ns"]) for node in nodes if node["name"] == "viewer")

        with contextlib.ExitStack() as stack, transcript.open("ab") as out:
            stack.callback(end, subprocess.Popen([TATOLAB, "run"], cwd=folder, env=runtime.env, stdout=out, stderr=out))
            runtime.wait_until(lambda: "watch at" in transcript.read_text(), seconds=20)
            if not (address := re.search(r"http://(\S+)/\?token=(\S+)", transcript.read_text())):
                raise Failure(transcript.read_text())
            time.sleep(job.warm_up / 10)
            began, spent_ns = time.monotonic(), cpu_ns()
            with ThreadPoolExecutor(clients + 1) as pool:
                watchers = [pool.submit(_watch, address[1], address[2], seconds) for _ in range(clients)]
                time.sleep(seconds)
            figures = {CPU: (cpu_ns() - spent_ns) / 1e7 / (time.monotonic() - began)}
        if delays := [delay for watcher in watchers for delay in watcher.result()]:
            figures[MEDIAN] = statistics.median(delays)
            figures[WORST] = statistics.quantiles(delays, n=100, method="inclusive")[98]
            figures[RATE] = len(delays) / clients / seconds
        return figures

    return take_turn
