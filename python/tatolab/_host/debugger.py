"""`breakpoint()` in a node: pdb over a socket, whose other end `tatolab debug` fetches from the runtime."""

from __future__ import annotations

import io
import os
import pdb
import socket
import sys
import threading
from contextlib import suppress
from types import FrameType
from typing import Any

from .. import _native
from .._project import PACKAGE

# ASCII's "enquiry" and "end of transmission", which client/inspect/debug.c also knows.
WANTS_LINE, HAS_QUIT = b"\x05", b"\x04"

_one_at_a_time = threading.Lock()
# The calls on an event loop share their thread's, since one may pause while another steps over an `await`.
_terminals = threading.local()


class Terminal(io.TextIOBase):
    """Pdb's input and output. The node counts as paused from `open` to `hang_up`."""

    def __init__(self) -> None:
        self._socket: socket.socket | None = None

    def open(self, frame: FrameType) -> None:
        if self._socket:
            return
        _one_at_a_time.acquire()
        self._socket, theirs = socket.socketpair()
        self._lines = self._socket.makefile("rb")
        place = f"{os.path.relpath(frame.f_code.co_filename)}:{frame.f_lineno} in {frame.f_code.co_name}"
        with theirs:
            _native.note_breakpoint(place.encode(errors="backslashreplace").decode(), theirs.fileno())

    def hang_up(self) -> None:
        if not self._socket:
            return
        _native.note_breakpoint(None, -1)
        self._lines.close()
        self._socket.close()
        self._socket = None
        _one_at_a_time.release()

    def send(self, data: bytes) -> None:
        with suppress(OSError):  # the next read ends the session
            if self._socket:
                self._socket.sendall(data, socket.MSG_NOSIGNAL)

    def write(self, text: str) -> int:
        self.send(text.encode(errors="backslashreplace").replace(WANTS_LINE, b"\\x05").replace(HAS_QUIT, b"\\x04"))
        return len(text)

    def readline(self, size: int | None = -1) -> str:  # type: ignore[override]
        self.send(WANTS_LINE)
        with suppress(OSError):
            return self._lines.readline().decode(errors="replace")
        return ""


def _is_ours(frame: FrameType | None) -> bool:
    return not frame or frame.f_code.co_filename.startswith(PACKAGE)


class Debugger(pdb.Pdb):
    def __init__(self) -> None:
        self.terminal: Terminal = vars(_terminals).setdefault("terminal", Terminal())
        stream: Any = self.terminal
        super().__init__(stdin=stream, stdout=stream, nosigint=True)
        self.use_rawinput = False

    def stop_here(self, frame: FrameType) -> bool:
        return not _is_ours(frame) and super().stop_here(frame)

    def interaction(self, frame: FrameType | None, traceback: Any) -> None:
        if not frame or _is_ours(frame):
            return self.set_continue()
        self.terminal.open(frame)
        super().interaction(frame, traceback)

    def user_return(self, frame: FrameType, value: object) -> None:
        """A step from the end of a hook has nowhere to go."""
        super().user_return(frame, value)
        if _is_ours(frame.f_back):
            self.set_continue()

    def do_interact(self, arg: str) -> None:
        self.error("A node has no console. Type statements at this prompt")

    def set_continue(self) -> None:
        super().set_continue()
        self.terminal.hang_up()

    def do_quit(self, arg: str) -> bool:
        """q(uit): Leave the debugger. The node goes on."""
        self.terminal.send(HAS_QUIT)
        self.clear_all_breaks()
        self.set_continue()
        return True

    do_q = do_exit = do_EOF = do_quit


def set_trace(*, header: str | None = None, **options: object) -> None:
    Debugger().set_trace(sys._getframe(1))
