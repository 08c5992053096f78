"""Exceptions as text, showing the user's frames and not ours."""

from __future__ import annotations

import importlib
import os

from ._project import PACKAGE, is_within

TYPE_CHECKING = False
if TYPE_CHECKING:
    from traceback import TracebackException

_IMPORTLIB = importlib.__file__
_PROJECT = os.path.join(os.getcwd(), "")
_MOST_CACHED = 256
_cache: dict[tuple[object, ...], str] = {}
# The project's files as they were compiled. A node may run on after one has been edited.
sources: dict[str, bytes] = {}


def headline(error: BaseException) -> str:
    """Such as `ValueError: too dark`."""
    try:
        text = str(error)
    except Exception:
        text = "<str() failed>"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def summarize(error: BaseException) -> TracebackException:
    import linecache
    import traceback
    from importlib.util import decode_source

    while sources:
        path, source = sources.popitem()
        linecache.cache[path] = (len(source), None, [f"{line}\n" for line in decode_source(source).split("\n")], path)
    summary = traceback.TracebackException.from_exception(error)
    pending = [summary]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if not _is_ours(frame.filename)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return summary


def _is_ours(filename: str) -> bool:
    return is_within(filename, PACKAGE) or filename.startswith("<frozen importlib") or filename == _IMPORTLIB


def _origin(error: BaseException) -> tuple[object, ...]:
    """What tells one fault from another: the type and place of each exception in its chain or group, not its text."""
    origin: list[object] = []
    seen = set()
    pending: list[BaseException | None] = [error]
    while pending:
        link = pending.pop()
        if link is None or id(link) in seen:
            continue
        seen.add(id(link))
        origin.append(type(link))
        step = link.__traceback__
        while step:
            origin += (step.tb_frame.f_code, step.tb_lasti)
            step = step.tb_next
        pending.append(link.__cause__ or link.__context__)
        if isinstance(link, BaseExceptionGroup):
            pending += link.exceptions
    return tuple(origin)


def place(error: BaseException) -> str:
    """Such as `nodes/meter.py:12 in process`: the innermost line that is the project's own, or else not ours."""
    found, is_own = "", False
    step = error.__traceback__
    while step:
        code = step.tb_frame.f_code
        path = code.co_filename.removeprefix(_PROJECT)
        is_projects = path != code.co_filename and "site-packages" not in path
        if not _is_ours(code.co_filename) and (is_projects or not is_own):
            found, is_own = f"{path}:{step.tb_lineno} in {code.co_name}", is_projects
        step = step.tb_next
    return found


def trace(error: BaseException) -> str:
    """The traceback, as it read the first time that this fault happened.

    Formatting takes a millisecond, and a node may raise on every call. The same text is also what marks a repeat.
    """
    origin = _origin(error)
    if origin not in _cache:
        if len(_cache) >= _MOST_CACHED:
            _cache.clear()
        _cache[origin] = "".join(summarize(error).format()).rstrip()
    return _cache[origin]
