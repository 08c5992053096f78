"""Contenders that run a 1080p stream beside `tatolab ui`. A job counts tenths of a second."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from bench.everyday import TATOLAB
from bench.row import Contender, Figures
from bench.work import Job
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime, end

RATE, DROPPED, SERVER_CPU, THUMBNAILS = "frames/s", "dropped", "server, % of a core", "thumbnails/s"
# Lets some seconds pass, and returns how many thumbnails the page got meanwhile.
Watch = Callable[[float], int]


def _cpu_seconds(pid: int) -> float:
    """With that of the children which it has waited for."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def _link(runtime: PrivateRuntime) -> tuple[float, int, int]:
    """When the last frame was sent, and the frames sent and dropped until then."""
    metrics = runtime.ask("tatolab graph --stream watched")["links"][0]["metrics"]
    return time.monotonic() - (metrics["last_sent_age_ns"] or 0) / 1e9, metrics["sent"], metrics["dropped"]


def _no_page(seconds: float) -> int:
    time.sleep(seconds)
    return 0


@contextlib.contextmanager
def _open_page(url: str) -> Iterator[Watch]:
    from tests.support.browser import chromium  # no other row needs Playwright

    with chromium() as browser, browser.page() as page:
        statuses: list[int] = []
        page.on("response", lambda answer: statuses.append(answer.status) if "/thumbnail" in answer.url else None)

        def watch(seconds: float) -> int:
            statuses.clear()
            page.wait_for_timeout(seconds * 1000)
            return statuses.count(200)

        page.goto(url)
        if not any(watch(0.1) for _ in range(200)):
            raise Failure("\n".join([*page.errors, "the page got no thumbnail"]))
        yield watch


def watched(opens_page: bool) -> Contender:
    def take_turn(runtime: PrivateRuntime, job: Job) -> Figures:
        folder = Path(job.folder)
        shutil.copy(REPOSITORY / "bench/contenders/tatolab_watched.py", folder / "stream.py")
        transcript = folder / "transcript.txt"

        with contextlib.ExitStack() as stack, transcript.open("ab") as out:

            def start(*args: str, until: str) -> tuple[int, str]:
                child = subprocess.Popen([TATOLAB, *args], cwd=folder, env=runtime.env, stdout=out, stderr=out)
                stack.callback(end, child)
                runtime.wait_until(lambda: re.search(until, transcript.read_text()), seconds=20)
                if not (found := re.search(until, transcript.read_text())):
                    raise Failure(transcript.read_text())
                return child.pid, found[0]

            start("run", until="loaded")
            server, url = start("ui", "--port", "0", until=r"http://\S+(?=\s)")
            watch = stack.enter_context(_open_page(url)) if opens_page else _no_page
            watch(job.warm_up / 10)
            (began, first, _), cpu = _link(runtime), _cpu_seconds(server)
            thumbnails = watch((job.count - job.warm_up) / 10)
            (ended, last, dropped), cpu = _link(runtime), _cpu_seconds(server) - cpu

        if last == first:
            raise Failure(f"{transcript.read_text()}no frame was sent")
        # Drops count from the stream's start, so those while the page loads do too.
        figures = {RATE: (last - first) / (ended - began), DROPPED: dropped, SERVER_CPU: 100 * cpu / (ended - began)}
        return figures | ({THUMBNAILS: thumbnails / (ended - began)} if opens_page else {})

    return take_turn
