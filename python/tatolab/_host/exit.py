"""Ends a node's process once its loop has returned."""

from __future__ import annotations

import _thread
import atexit
import gc
import io
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# Short, because a thread that loops for ever would add this to every reload.
THREAD_GRACE_S = 0.5


def flush_open_files() -> None:
    for candidate in gc.get_objects():
        if issubclass(type(candidate), (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)):
            try:
                if candidate.writable():
                    candidate.flush()
            except ValueError:
                continue  # closed
            except OSError as error:
                print(f"cannot flush {candidate!r}: {error}", file=sys.stderr)


def wait_for_threads() -> None:
    """As `threading._shutdown`, which finishes the work of executors, but gives up on other threads."""
    if (threading := sys.modules.get("threading")) is None:
        return
    while threading._threading_atexits:
        threading._threading_atexits.pop()()
    threads = [thread for thread in threading.enumerate() if not thread.daemon and thread != threading.main_thread()]
    deadline = time.monotonic() + THREAD_GRACE_S
    while (names := [thread.name for thread in threads if thread.is_alive()]) and time.monotonic() < deadline:
        time.sleep(0.005)
    if names:
        advice = "Join them in `stop` or `teardown`, or start them with daemon=True"
        print(f"the node's exit cut its threads short: {', '.join(names)}. {advice}", file=sys.stderr)


def exit_process(status: int) -> NoReturn:
    """Exits in the ordinary way, unless that would wait for a thread. The extension limits how long this takes."""
    if _thread._count() > 0:
        flush_open_files()  # first too, in case an executor or an exit handler hangs
    wait_for_threads()
    atexit._run_exitfuncs()
    flush_open_files()  # Python would get to them only as it frees its modules, which may be cut short
    if _thread._count() == 0:
        sys.exit(status)
    os._exit(status)
