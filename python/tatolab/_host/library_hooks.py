"""Connects the standard library's `logging`, `threading` and `pdb` to the node.

Each is adapted when it is first imported, since most nodes use none, and they take longer to import than the SDK.
"""

from __future__ import annotations

import sys
from importlib.machinery import PathFinder

from .. import _interpreter, _native, _tracebacks
from ..stream import log

TYPE_CHECKING = False
if TYPE_CHECKING:
    import logging
    from collections.abc import Callable, Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


def describe(error: BaseException) -> tuple[bytes, bytes]:
    """An exception's message and trace, as the extension takes them."""
    headline = _tracebacks.headline(error)
    if isinstance(error, ImportError) and _interpreter.reason():
        headline += f". {_interpreter.advise()}"
    _native.note_exception_place(_tracebacks.place(error).encode(errors="backslashreplace"))
    message, trace = (
        text.replace("\0", "\\0").encode(errors="backslashreplace") for text in (headline, _tracebacks.trace(error))
    )
    return message, trace


def _adapt_threading() -> None:
    import threading

    print_exception = threading.excepthook

    def end_node(failure: threading.ExceptHookArgs) -> None:
        error = failure.exc_value
        if error is None or isinstance(error, SystemExit) or not _native.abort(*describe(error)):
            print_exception(failure)

    threading.excepthook = end_node


def _emit(handler: logging.Handler, record: logging.LogRecord) -> None:
    """Turns a record of `logging` into the node's."""
    import logging

    try:
        thresholds = (logging.DEBUG, logging.INFO, logging.WARNING, logging.ERROR)
        level = sum(record.levelno >= threshold for threshold in thresholds)
        log._write(level, handler.format(record), str(record.name), {})
    except Exception:
        handler.handleError(record)


def make_handler(emit: Callable[[logging.Handler, logging.LogRecord], None] = _emit) -> logging.Handler:
    """One that turns the records of `logging` into the node's."""
    import logging

    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            emit(self, record)

    return Handler()


def _adapt_console_handlers() -> Callable[[logging.Handler, logging.LogRecord], None]:
    """Has a library's own handler for stderr log its records, which as prints would lose their level.

    Such a record may reach the root's handler too. Returns the `emit` for that one, so that only the first logs it.
    """
    import logging
    import threading
    import weakref

    latest = threading.local()  # a record visits its handlers one after another, in one thread
    print_record = logging.StreamHandler.emit

    def emit_once(handler: logging.Handler, record: logging.LogRecord) -> None:
        if not hasattr(latest, "record") or latest.record() is not record:
            latest.record = weakref.ref(record)  # weak, since its arguments may hold frames
            _emit(handler, record)

    def emit(self: logging.StreamHandler[Any], record: logging.LogRecord) -> None:
        is_console = self.stream is sys.__stderr__ or self.stream is sys.__stdout__
        (emit_once if is_console and self.terminator == "\n" else print_record)(self, record)

    logging.StreamHandler.emit = emit  # type: ignore[method-assign, assignment]
    return emit_once


def _adapt_logging() -> None:
    import logging

    handler = make_handler(_adapt_console_handlers())
    logging.root.addHandler(handler)
    logging.root.setLevel(logging.INFO)
    configure = logging.basicConfig
    is_configured = False

    def basic_config(**options: Any) -> None:
        """The original would see our handler and do nothing, not even set the level."""
        nonlocal is_configured
        if is_configured and not options.get("force"):
            return
        options = {key: value for key, value in options.items() if value is not None}
        if options.get("stream") in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
            options.pop("stream", None)  # each record would be logged again, as a print
        if not options.get("filename"):
            options.pop("filename", None)
            options.pop("filemode", None)
        if not options.keys() & {"filename", "stream", "handlers"}:
            options["handlers"] = []
        logging.root.removeHandler(handler)
        try:
            configure(**options)
            is_configured = True
        finally:
            logging.root.addHandler(handler)

    logging.basicConfig = basic_config


def _adapt_pdb() -> None:
    import pdb

    from . import debugger

    pdb.set_trace = debugger.set_trace  # which is also what breakpoint() calls


class _AfterImport:
    """An import finder that calls a function once a module has run."""

    def __init__(self, waiting: dict[str, Callable[[], None]]) -> None:
        self.waiting = waiting

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in self.waiting else None
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_and_adapt(module: ModuleType) -> None:
            execute(module)
            self.waiting.pop(name, lambda: None)()

        spec.loader.exec_module = execute_and_adapt  # type: ignore[method-assign]
        return spec


def install() -> None:
    waiting = {"threading": _adapt_threading, "logging": _adapt_logging, "pdb": _adapt_pdb}
    for name in list(waiting):
        if name in sys.modules:
            waiting.pop(name)()
    sys.meta_path.insert(0, _AfterImport(waiting))
