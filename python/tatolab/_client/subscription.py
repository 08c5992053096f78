"""A program's link from one output."""

import time
from collections.abc import Callable
from typing import Any, Generic, Self, TypeVar

from .. import _native

_T = TypeVar("_T")

_LONGEST_WAIT_NS = 3600 * 10**9
# How long an `async for` with a bag always ready may keep its loop from other tasks.
_TURN_NS = 1_000_000


class Subscription(Generic[_T]):
    """Loop over it, with `for` or `async for`, until its stream stops. One thread or task at a time may read it."""

    def __init__(self, guest: _native.Guest, into: Any) -> None:
        self._guest, self._into = guest, into
        self._read: Callable[[Any, int], _T | None] = guest.read
        self._dropped = 0
        self._turn_ends_ns = 0

    @property
    def dropped(self) -> int:
        """How many bags it has missed by falling behind."""
        self._dropped = max(self._dropped, self._guest.counts()[0])
        return self._dropped

    @property
    def timestamp_ns(self) -> int | None:
        """That of the last bag read."""
        return self._guest.counts()[1]

    def read(self, timeout_s: float | None = None) -> _T | None:
        """The next bag, or None if none comes in time. Raises EOFError once the stream has stopped."""
        if timeout_s is not None:
            return self._read(self._into, int(min(max(timeout_s, 0), 10**9) * 1e9))
        while (bag := self._read(self._into, _LONGEST_WAIT_NS)) is None:
            pass
        return bag

    def close(self) -> None:
        """Removes the link. Any thread may call it, and a loop over the subscription then ends."""
        self._dropped = self.dropped
        self._guest.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _T:
        try:
            while (bag := self._read(self._into, _LONGEST_WAIT_NS)) is None:
                pass
        except EOFError:
            raise StopIteration from None
        return bag

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> _T:
        import asyncio

        if time.monotonic_ns() > self._turn_ends_ns:
            await asyncio.sleep(0)
            self._turn_ends_ns = time.monotonic_ns() + _TURN_NS
        try:
            while (bag := self.read(0)) is None:
                await self._sleep()
        except EOFError:
            raise StopAsyncIteration from None
        return bag

    async def _sleep(self) -> None:
        import asyncio

        loop, woken = asyncio.get_running_loop(), asyncio.Event()
        descriptors = self._guest.begin_sleep()
        try:
            for descriptor in descriptors:
                loop.add_reader(descriptor, woken.set)
            if descriptors:
                await woken.wait()
        finally:
            for descriptor in descriptors:
                loop.remove_reader(descriptor)
            self._guest.end_sleep()
