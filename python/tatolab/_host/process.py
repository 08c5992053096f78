"""A Python node's process. The loop is libtatolab's: this builds the node for it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would bring `enum`
import faulthandler
import os
import sys

from .. import _native, _project, _tracebacks
from . import library_hooks
from .exit import exit_process
from .hooks import Hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

# The control socket and the log socket.
RUNTIME_DESCRIPTORS = (3, 4)


class Interrupted(KeyboardInterrupt):
    """Raised in a call that holds up its node's stop, so that `stop` and `teardown` still run."""


def interrupt(_number: int, _frame: object) -> None:
    if _native.is_being_interrupted():  # else the call has ended by itself meanwhile
        raise Interrupted


def describe(error: BaseException) -> tuple[bytes, bytes] | None:
    if isinstance(error, Interrupted) or (isinstance(error, SystemExit) and error.code in (0, None)):
        return None
    return library_hooks.describe(error)


def note_import(path: str, source: bytes) -> None:
    _tracebacks.sources[path] = source
    _native.note_import(os.fsencode(path), _project.digest(source))


def main(stream_file: str, type_name: str, *folders: str) -> NoReturn:
    def prepare(config_text: str, node_id: str, runtime_id: str) -> tuple[object, ...]:
        cls = _project.import_class(stream_file, type_name)
        hooks = Hooks(cls, config_text, node_id, runtime_id)
        if hooks.setup:
            hooks.setup(hooks.ctx)
        return hooks.ctx, hooks.start, hooks.process, hooks.stop, hooks.teardown, hooks.live and hooks.live.answer

    for descriptor in RUNTIME_DESCRIPTORS:
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    _signal.signal(_signal.SIGURG, interrupt)
    library_hooks.install()
    _project.on_compile.append(note_import)
    if stream_file:
        _project.enter(stream_file)
    sys.path[:0] = folders
    status = _native.run_node(prepare, describe)
    exit_process(status)
