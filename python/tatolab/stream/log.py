"""Records for the stream's log. Keyword arguments become the record's `attrs`.

An attribute that a bag could not hold is logged as its repr. Outside a node, records go to stderr.
"""

import sys

from .. import _native

__all__ = ["debug", "error", "info", "trace", "warn", "warning"]

_LEVELS = ("trace", "debug", "info", "warn", "error")


def _write(level: int, message: str, target: str, attrs: dict[str, object]) -> None:
    if not _native.log(level, message, target, attrs):
        print(f"{_LEVELS[level]}: {message}", *(f"{key}={value!r}" for key, value in attrs.items()), file=sys.stderr)


def _log(level: int, message: object, attrs: dict[str, object]) -> None:
    caller = sys._getframe(1).f_back
    _write(level, str(message), str(caller.f_globals.get("__name__", "")) if caller else "", attrs)


def trace(message: object, /, **attrs: object) -> None:
    """Logs the finest detail."""
    _log(0, message, attrs)


def debug(message: object, /, **attrs: object) -> None:
    """Logs what helps to find a fault."""
    _log(1, message, attrs)


def info(message: object, /, **attrs: object) -> None:
    """Logs an ordinary event."""
    _log(2, message, attrs)


def warn(message: object, /, **attrs: object) -> None:
    """Logs something that needs a look."""
    _log(3, message, attrs)


def error(message: object, /, **attrs: object) -> None:
    """Logs a failure."""
    _log(4, message, attrs)


warning = warn
