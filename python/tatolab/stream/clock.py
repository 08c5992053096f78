"""Every timestamp is CLOCK_MONOTONIC, in nanoseconds."""

import time

from .. import _native

__all__ = ["monotonic_now_ns", "to_wall_ns"]


def monotonic_now_ns() -> int:
    """Now, on the clock that stamps bags and frames."""
    return time.monotonic_ns()


def to_wall_ns(ns: int) -> int:
    """Nanoseconds since 1970 for a timestamp, by the wall clock as it is set now."""
    return _native.to_wall_ns(ns)
