"""A runtime with folders of its own, so that the demo and the benchmark leave the user's streams alone."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn

REPOSITORY = Path(__file__).resolve().parents[1]
BIN = Path(os.environ.get("TATOLAB_BUILD", REPOSITORY / "build/release")).absolute() / "bin"
ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Failure(Exception):
    """Its text is all that the user needs to see."""


def end(child: subprocess.Popen[bytes]) -> None:
    child.terminate()
    try:
        child.wait(15)
    except subprocess.TimeoutExpired:
        child.kill()
        child.wait()


class PrivateRuntime:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.env = dict(os.environ, XDG_RUNTIME_DIR=str(folder), XDG_STATE_HOME=str(folder / "state"))
        self.env["PATH"] = f"{BIN}:{os.environ.get('PATH', os.defpath)}"
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):  # the nodes would run in an activated environment
            self.env.pop(name, None)
        self.children: dict[subprocess.Popen[bytes], Path] = {}

    def start(self, *args: str, **variables: str) -> None:
        """Starts a command that is meant to run until the end."""
        transcript = self.folder / f"transcript-{len(self.children)}.txt"
        with transcript.open("wb") as file:
            options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            child = subprocess.Popen([BIN / "tatolab", *args], cwd=REPOSITORY, env=self.env | variables, **options)
        self.children[child] = transcript

    def shell(self, command: str) -> str:
        """What a command line prints."""
        words = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(words, cwd=REPOSITORY, env=self.env, stdin=subprocess.DEVNULL, capture_output=True)
        if done.returncode:
            raise Failure(done.stderr.decode(errors="replace").strip() or f"error: this failed: {command}")
        return os.fsdecode(done.stdout)

    def ask(self, command: str) -> Any:
        return json.loads(self.shell(command))

    def wait_until(self, condition: Callable[[], object], seconds: float = 60) -> bool:
        """False when the time runs out. Fails if a command that was started has ended."""
        give_up = time.monotonic() + seconds
        while time.monotonic() < give_up:
            for child, transcript in self.children.items():
                if child.poll() is not None:
                    raise Failure(transcript.read_text(errors="replace").strip() or "error: tatolab ended early")
            if condition():
                return True
            time.sleep(0.05)
        return False


def leave(number: int, _frame: object) -> NoReturn:
    for each in ENDING_SIGNALS:
        signal.signal(each, signal.SIG_IGN)  # a second Ctrl-C must not cut the cleaning short
    sys.exit(128 + number)


@contextlib.contextmanager
def private_runtime() -> Iterator[PrivateRuntime]:
    """Ends all that was started, however the block is left. A Failure is printed, and ends the program."""
    for number in ENDING_SIGNALS:
        signal.signal(number, leave)
    with tempfile.TemporaryDirectory(prefix="tatolab-") as folder:
        runtime = PrivateRuntime(Path(folder))
        try:
            runtime.start("runtime")
            if not runtime.wait_until(lambda: runtime.ask("tatolab streams --json")["runtime"]):
                raise Failure("error: the runtime did not start")
            yield runtime
        except Failure as failure:
            sys.exit(str(failure))
        finally:
            for child in reversed(runtime.children):
                end(child)


def test_files(names: str) -> list[str]:
    """The path of each `tests/*/test_NAME.py`, from the repository."""
    paths = {file.stem: str(file.relative_to(REPOSITORY)) for file in REPOSITORY.glob("tests/*/test_*.py")}
    return [paths[f"test_{name}"] for name in names.split()]
