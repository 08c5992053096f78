"""A failing call as `tatolab repro` saved it. docs/reference/debugging.md has the folder's format."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .. import _config, _native
from ..stream._frame import VideoFrame

if TYPE_CHECKING:
    from ..stream.testing import NodeHarness

VERSION = 1
# For a call that is stuck where no Python runs, and so no exception can be raised.
GRACE_S = 5


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    def fail(*_: object) -> None:
        raise TimeoutError(f"the call took longer than its timeout_s, {seconds:g} s")

    began, handler = time.monotonic(), signal.signal(signal.SIGALRM, fail)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    faulthandler.dump_traceback_later(seconds + GRACE_S, exit=True, file=sys.__stderr__ or 2)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        faulthandler.cancel_dump_traceback_later()
        signal.signal(signal.SIGALRM, handler)
    if time.monotonic() - began > seconds:  # the node caught it
        fail()


class SavedCall:
    """Reads the folder that `tatolab repro` wrote. `node_class` and `config` are for a `NodeHarness`."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self._about = json.loads((self._folder / "call.json").read_bytes())
        if self._about.get("version") != VERSION:
            raise ValueError(f"{folder} has version {self._about.get('version')}, and this Tatolab reads {VERSION}")
        module, _, name = self._about["type"].rpartition(":")
        self.node_class: Any = reduce(getattr, name.split("."), import_module(module))
        self.config = _config.decode(self._about["config_text"])

    def repeat(self, harness: NodeHarness[Any]) -> None:
        """Sends the node the call's bags and frames, and steps it, within its `timeout_s` if it had one."""
        frames = {saved_id: self._make_frame(**frame) for saved_id, frame in self._about["frames"].items()}
        ids = {saved_id: frame.surface_id for saved_id, frame in frames.items()}
        for bag in self._about["bags"]:
            packed = _native.rewrite_bag((self._folder / bag["file"]).read_bytes(), 0, ids.get)
            harness.send(bag["input"], _native.unpack(packed), bag["timestamp_ns"])
        if not self._about["timeout_ns"]:
            return harness.step()
        with _time_limit(self._about["timeout_ns"] / 1e9):
            harness.step()

    def _make_frame(
        self, file: str, format: str, width: int, height: int, timestamp_ns: int, yuv: list[int]
    ) -> VideoFrame:
        return VideoFrame._make(format, width, height, timestamp_ns, (self._folder / file).read_bytes(), tuple(yuv))
