"""A Python node's process. The loop is libtatolab's: this builds the node for it, and ends the process after it."""

from __future__ import annotations

import _thread
import atexit
import faulthandler
import gc
import io
import os
import sys

from . import _bridges, _config, _native, _project
from .stream._context import Context
from .stream._node import HOOKS, is_hook

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# The control socket, the log socket and the lifeline.
RUNTIME_DESCRIPTORS = (3, 4, 5)


def describe(error: BaseException) -> tuple[bytes, bytes] | None:
    if isinstance(error, SystemExit) and error.code in (0, None):
        return None
    return _bridges.describe(error)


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


def leave(status: int) -> NoReturn:
    """Exits in the ordinary way, unless that would wait for a thread."""
    if _thread._count() == 0:
        sys.exit(status)
    flush_open_files()  # first too, in case an exit handler hangs
    atexit._run_exitfuncs()
    flush_open_files()
    os._exit(status)


def main(stream_file: str, type_name: str, *folders: str) -> NoReturn:
    def prepare(config_text: str, node_id: str, runtime_id: str) -> tuple[object, ...]:
        cls = _project.import_class(stream_file, type_name)
        ctx = Context(_config.decode(config_text), node_id, runtime_id)
        instance = _config.construct(cls, _config.decode(config_text))
        instances.append(instance)
        setup, *hooks = (getattr(instance, name) if is_hook(cls, name) else None for name in HOOKS)
        if setup:
            setup(ctx)
        return (ctx, *hooks)

    instances: list[object] = []  # keeps alive a node whose only hook is `setup`
    for descriptor in RUNTIME_DESCRIPTORS:
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    _bridges.install()
    _project.enter(stream_file)
    sys.path[:0] = folders
    status = _native.run_node(prepare, describe)
    instances.clear()
    leave(status)
