"""A Python node's process. The loop is libtatolab's: this builds the node for it."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` would bring `enum`
import faulthandler
import os
import sys

from .. import _config, _native, _project
from ..stream._context import Context
from ..stream._node import HOOKS, audio_windows_of, bind_hook
from . import logging_hooks
from .exit import exit_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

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
    return logging_hooks.describe(error)


def build(cls: type, config_text: str, node_id: str, runtime_id: str) -> tuple[object, Context, tuple[Any, ...]]:
    """The node, its context, and each of its HOOKS or None."""
    ctx = Context(_config.decode(config_text), node_id, runtime_id)
    instance = _config.construct(cls, _config.decode(config_text))
    setup, start, process, stop, teardown = (bind_hook(instance, name) for name in HOOKS)
    if windows := audio_windows_of(cls):
        from .audio_windows import WindowedContext

        ctx = WindowedContext(ctx, windows)
        stop = ctx._ending_with(process, stop)
    return instance, ctx, (setup, start, process, stop, teardown)


def main(stream_file: str, type_name: str, *folders: str) -> NoReturn:
    def prepare(config_text: str, node_id: str, runtime_id: str) -> tuple[object, ...]:
        cls = _project.import_class(stream_file, type_name)
        instance, ctx, (setup, start, process, stop, teardown) = build(cls, config_text, node_id, runtime_id)
        instances.append(instance)
        if setup:
            setup(ctx)
        return ctx, start, process, stop, teardown

    instances: list[object] = []  # keeps alive a node whose only hook is `setup`
    for descriptor in RUNTIME_DESCRIPTORS:
        os.set_inheritable(descriptor, False)
    faulthandler.enable()
    _signal.signal(_signal.SIGURG, interrupt)
    logging_hooks.install()
    if stream_file:
        _project.enter(stream_file)
    sys.path[:0] = folders
    status = _native.run_node(prepare, describe)
    instances.clear()
    exit_process(status)
