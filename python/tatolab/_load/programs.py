"""Asking a node's program for JSON. A user's program may be anything, and do anything."""

import functools
import json
import os
import select
import signal
import subprocess
import time
from typing import Any

from .. import _native
from ..stream._native_node import OwnNativeNode
from . import Refusal, channel

PATIENCE_S = 10.0
SHOWN_CHARACTERS = 1000

_CLASS = {"name": str, "help": str, "execution": str, "interval_ns": int, "inputs": list, "outputs": list}
_FIELD: dict[str, type] = {"name": str, "type": str}
_BUILD = "Build it with the flags that `tatolab c-flags` prints"
_MAIN = "A node's `main` does nothing but return tl_node_main(...)"

# When each of the user's programs last changed, by its path; 0 if it is missing. `dev` reloads when that moves.
changed_ns: dict[str, int] = {}


class NoAnswer(Exception):
    """What the program did instead, in words that follow its name."""


def shown(path: str) -> str:
    return os.path.abspath(path).removeprefix(os.path.join(os.getcwd(), ""))


def _text(output: bytearray) -> str:
    return output[:SHOWN_CHARACTERS].decode(errors="replace").strip()


class Query:
    """Starts the program at once, with `stdin` to read."""

    def __init__(self, program: str, words: list[str], stdin: str = "") -> None:
        # A file, as a pipe would hold up the loader for a program that does not read.
        with open(_native.memory_file(), "w+") as file:
            file.write(stdin)
            file.seek(0)
            pipe = subprocess.PIPE
            self.process = subprocess.Popen([program, *words], stdin=file, stdout=pipe, stderr=pipe, bufsize=0)

    def _collect(self, timeout_s: float | None) -> tuple[bytearray, bytearray]:
        assert self.process.stdout and self.process.stderr
        output, errors = bytearray(), bytearray()
        pipes = {self.process.stdout.fileno(): output, self.process.stderr.fileno(): errors}
        poller = select.poll()
        for fd in pipes:
            poller.register(fd, select.POLLIN)
        start = time.monotonic()
        # Not until the pipes close: a child of the program may keep them.
        while (ready := poller.poll(50 if pipes else 1)) or self.process.poll() is None or (ready := poller.poll(0)):
            for fd, _ in ready:
                pipes[fd] += (more := os.read(fd, 65536))
                if not more:
                    poller.unregister(fd)
                    del pipes[fd]
            if len(output) + len(errors) > channel.MAX_BYTES:
                raise NoAnswer("printed without end")
            if timeout_s is not None and time.monotonic() - start > timeout_s:
                raise NoAnswer(f"did not finish in {timeout_s:g} s")
            if not pipes and self.process.poll() is not None:
                break
        return output, errors

    def answer(self, timeout_s: float | None) -> dict[str, Any]:
        try:
            output, errors = self._collect(timeout_s)
        finally:
            self.process.kill()
            for pipe in filter(None, (self.process.stdout, self.process.stderr)):
                pipe.close()
        try:
            answer = json.loads(output)
        except (ValueError, RecursionError):
            answer = None
        if isinstance(answer, dict):
            return answer
        status, said = self.process.returncode, _text(errors)
        if status < 0:
            raise NoAnswer(f"crashed ({signal.strsignal(-status)}){said and ': '}{said}")
        if status > 0:
            raise NoAnswer(f"ended with status {status}: {said or 'it said nothing'}")
        raise NoAnswer(f"printed {_text(output)[:80]!r} in place of an answer" if output else "printed nothing")


def _fits(value: Any, shape: dict[str, type]) -> bool:
    return isinstance(value, dict) and all(isinstance(value.get(key), kind) for key, kind in shape.items())


def _is_class(value: Any) -> bool:
    return _fits(value, _CLASS | {"config": list}) and all(_fits(field, _FIELD) for field in value["config"])


def _check_file(path: str) -> None:
    changed_ns[path] = os.stat(path).st_ctime_ns if os.path.exists(path) else 0
    if not changed_ns[path]:
        raise Refusal(f"there is no program at {path}. {_BUILD}")
    if not os.path.isfile(path):
        raise Refusal(f"{shown(path)} is not a file. Give native_node() the path of the built program")
    if not os.access(path, os.X_OK):
        raise Refusal(f"{shown(path)} is not executable. Give native_node() the built program, or `chmod +x` it")


@functools.cache
def _classes_of(path: str) -> list[dict[str, Any]]:
    _check_file(path)
    try:
        answer = Query(path, ["--describe"]).answer(PATIENCE_S)
    except OSError as error:
        raise Refusal(f"cannot run {shown(path)}: {error.strerror}. {_BUILD}, and let the build finish") from None
    except NoAnswer as failure:
        # The dynamic loader's complaint, when the install that it was built against has gone.
        advice = _BUILD if "libtatolab.so" in str(failure) or "symbol: tl_" in str(failure) else _MAIN
        raise Refusal(f"{shown(path)} does not work as a node: with --describe, it {failure}. {advice}") from None
    if "error" in answer:
        raise Refusal(f"{shown(path)}: {answer['error']}")
    classes = answer.get("classes")
    if not isinstance(classes, list) or not classes or not all(map(_is_class, classes)):
        raise Refusal(f"{shown(path)} does not work as a node: with --describe, it listed no classes. {_MAIN}")
    return classes


def fill_in(cls: type[OwnNativeNode]) -> None:
    """Gives the class its description, and its name. The current folder must be the project."""
    classes = _classes_of(os.path.abspath(cls._program))
    names = [each["name"] for each in classes]
    if cls._wanted is None and len(names) > 1:
        raise Refusal(
            f"{shown(cls._program)} has several classes: {', '.join(names)}. "
            f'Name one, as in native_node("{cls._program}", "{names[0]}")'
        )
    if cls._wanted is not None and cls._wanted not in names:
        raise Refusal(f"{shown(cls._program)} has no class named {cls._wanted}. Its classes: {', '.join(names)}")
    cls._description = classes[names.index(cls._wanted) if cls._wanted else 0]
    cls.__name__ = cls._description["name"]
