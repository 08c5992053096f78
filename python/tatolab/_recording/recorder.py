"""The node of `tatolab record`. src/client/record/plan.c describes it, and follow.c gets its reports."""

import errno
import json
import os
import sys
from typing import BinaryIO, TypedDict
from urllib.parse import unquote_to_bytes

from .._tracebacks import headline
from ..stream import Context, VideoFrame, clock, node
from .layout import Output
from .spool import Spool
from .writer import Writer

INPUT = "bags"
# How long reading may have to wait for the writing thread to let go of the GIL.
SWITCH_INTERVAL_S = 0.001


class RecorderConfig(TypedDict):
    path: str  # with %XX for some bytes
    channels: list[str]


def _open_empty(path: str) -> BinaryIO:
    """The command has made the file. A recorder that is started again must not write over the last one's work."""
    descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW)
    if os.fstat(descriptor).st_size:
        os.close(descriptor)
        raise FileExistsError(f"{path} is no longer empty")
    return open(descriptor, "wb", buffering=0)


def _reason(error: Exception) -> str:
    return error.strerror if isinstance(error, OSError) and error.strerror else repr(error)


def _report(ctx: Context, **report: object) -> None:
    ctx.outputs._report(json.dumps(report))


@node
class Recorder:
    def __init__(self, config: RecorderConfig) -> None:
        self.path = os.fsdecode(unquote_to_bytes(config["path"]))
        self.outputs = [Output(*address.split("/")) for address in config["channels"]]

    def setup(self, ctx: Context) -> None:
        sys.setswitchinterval(SWITCH_INTERVAL_S)
        now = clock.monotonic_now_ns()
        self.file = _open_empty(self.path)
        self.writer = Writer(
            self.file,
            self.outputs,
            started_ns=now,
            wall_offset_ns=clock.to_wall_ns(now) - now,
            spill_folder=os.path.dirname(self.path),
            check=self._check_file,
        )
        self.spool = Spool(self.writer, on_failure=ctx.finish)

    def _check_file(self) -> None:
        if not os.fstat(self.file.fileno()).st_nlink:
            raise OSError(errno.ENOENT, "its file was deleted")

    def start(self, ctx: Context) -> None:
        _report(ctx, started=True)

    def process(self, ctx: Context) -> None:
        try:
            batch, frames = ctx.inputs._read_arrivals(INPUT, VideoFrame)
            if batch:
                self.spool.put(batch, frames)
        except Exception as error:  # which would not end the node
            _report(ctx, exception=headline(error))
            raise

    def _finish_file(self, sent: dict[str, int]) -> None:
        """Whatever was sent and is not in the file by now is dropped."""
        self.writer.flush()
        for address, counts in self.writer.totals().items():
            if missing := sent[address] - counts["written"] - counts["dropped"]:
                self.writer.add_drops(address, missing, clock.monotonic_now_ns())
        self.writer.finish()
        self.file.close()

    def teardown(self, ctx: Context) -> None:
        self.spool.close()
        sent = {output.address: ctx.inputs._sent_from(INPUT, output.address) for output in self.outputs}
        failure = self.spool.failure
        try:
            if not failure:
                self._finish_file(sent)
        except OSError as error:
            failure = error
        totals = {
            at: {**counts, "dropped": sent[at] - counts["written"]} for at, counts in self.writer.totals().items()
        }
        _report(ctx, totals=totals, failure=failure and _reason(failure))
