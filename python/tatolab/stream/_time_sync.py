"""Matching the bags of several inputs by timestamp.

The goal: of all possible sets take the tightest, then the tightest that does not overlap it in time, and so on. Taking
the first set within the tolerance would be sooner, but would pair a frame with a fast sensor's oldest usable sample.

One sweep through time does it. At each timestamp, the span up to the latest of the inputs' next bags is the tightest
that starts there. A span is kept as a contender if it beats the one before, and is final once the sweep reaches its
end. The sweep moves only while it sees every input's next bag, so the order of arrival cannot change the result.
"""

from __future__ import annotations

from collections import deque

from . import log
from ._frame import VideoFrame
from ._into import builder_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

    from ._context import Context

    _Sets = Iterator[tuple[dict[str, Any], dict[str, int]]]

_MIB = 1 << 20
_MAX_BAGS = 8192  # for each input
# A frame weighs at least a 256th of 1 GiB, so one number stands for both of a node's limits.
_MIN_FRAME_WEIGHT = 4 * _MIB
_MAX_WEIGHT = 512 * _MIB
# A `process` call holds every frame that it has read, matched or not.
_MAX_WEIGHT_A_CALL = 256 * _MIB
_VALUE_WEIGHT = 64
_LATE_BAGS_TO_RESTART = 32
_NEVER = -(1 << 64)


def _open_frame(text: str) -> VideoFrame | None:
    slot, _, generation = text.partition("#")
    if not (slot.isdigit() and generation.isdigit()):
        return None
    try:
        return VideoFrame.from_bag({"surface_id": text})
    except (RuntimeError, ValueError):
        return None  # it only looks like an ID


class _Held:
    """A bag that waits, with the frames that it names and roughly the bytes that it all takes."""

    __slots__ = ("bag", "frames", "ns", "weight")

    def __init__(self, bag: dict[str, Any], ns: int, into: type | None) -> None:
        self.ns = ns
        self.frames: list[VideoFrame] = []
        self.weight = self._hold(bag)
        self.bag = bag if into is None or into is dict else builder_for(into)(bag)

    def _hold(self, value: Any) -> int:
        if isinstance(value, dict):
            return _VALUE_WEIGHT + sum(len(key) + self._hold(member) for key, member in value.items())
        if isinstance(value, list):
            return _VALUE_WEIGHT + sum(map(self._hold, value))
        if isinstance(value, str) and "#" in value and (frame := _open_frame(value)):
            self.frames.append(frame)
            return max(frame._nbytes, _MIN_FRAME_WEIGHT)
        if hasattr(value, "flags") and not value.flags.writeable:  # a shared array, which counts as a frame does
            return int(max(value.nbytes, _MIN_FRAME_WEIGHT))
        return _VALUE_WEIGHT + (len(value) if isinstance(value, (str, bytes)) else getattr(value, "nbytes", 0))


class _Input:
    def __init__(self, name: str) -> None:
        self.name = name
        self.bags: deque[_Held] = deque()  # in time order
        self.swept = 0  # how many of them the sweep has passed
        self.weight = 0
        self.latest_ns = _NEVER
        self.late_in_a_row = 0
        self.added = self.matched = self.unmatched = 0

    def pop(self) -> _Held:
        self.weight -= self.bags[0].weight
        return self.bags.popleft()

    def give_up(self, count: int) -> None:
        for _ in range(count):
            self.pop()
        self.unmatched += count

    def take(self, start: int, end: int) -> _Held:
        """The bag nearest to the middle of a span. The others up to its end are unmatched."""
        passed = []
        while self.bags and self.bags[0].ns <= end:
            passed.append(self.pop())
        self.swept = 0
        self.unmatched += len(passed) - 1
        return min(passed, key=lambda held: abs(2 * held.ns - start - end))


class TimeSync:
    """Matches the bags of several inputs into sets: one bag from each, all within `tolerance_ns` of one another.

    One thread at a time.
    """

    def __init__(self, tolerance_ns: int) -> None:
        if isinstance(tolerance_ns, bool) or not hasattr(tolerance_ns, "__float__"):
            raise TypeError(f"tolerance_ns is a number of nanoseconds, not {tolerance_ns!r}")
        if not (tolerance_ns >= 0 and tolerance_ns % 1 == 0):
            raise ValueError(f"tolerance_ns is whole nanoseconds from 0 up, not {tolerance_ns!r}. 20 ms is 20_000_000")
        self._tolerance_ns = int(tolerance_ns)
        self._inputs: list[_Input] = []
        self._contenders: list[tuple[int, int]] = []  # spans; each overlaps the one before, and is tighter
        self._settled_ns = _NEVER
        self._ready: deque[list[_Held]] = deque()
        self._warnings: dict[str, int] = {}
        self._is_unread = False

    def read(self, ctx: Context, /, **inputs: type | None) -> _Sets:
        """Reads what is queued, and yields `(bags, timestamps)` for each set: two dicts, by input.

        Each keyword names an input, and gives its `into`: `read(ctx, video=VideoFrame, imu=dict)`.
        """
        queued = {name: ctx.inputs._queued(name) for name in inputs}  # no more, or a fast writer would never let go
        self._check(inputs)
        self._is_unread = not self._is_unread
        if not self._is_unread:
            raise RuntimeError("TimeSync.read reads only as you loop over it: `for bags, timestamps in sync.read(...)`")
        return self._read(ctx, inputs, queued)

    def flush(self) -> _Sets:
        """Yields the sets that were waiting for a nearer bag, and counts the rest as unmatched. For `stop`."""
        self._settle()
        for one in self._inputs:
            one.give_up(len(one.bags))
        return self._hand_out()

    def counts(self) -> dict[str, dict[str, int]]:
        """For each input: `added`, which is `matched` + `unmatched` + `waiting`."""
        return {
            one.name: {
                "added": one.added,
                "matched": one.matched,
                "unmatched": one.unmatched,
                "waiting": len(one.bags) + len(self._ready),
            }
            for one in self._inputs
        }

    def _check(self, inputs: dict[str, type | None]) -> None:
        if self._inputs:
            if inputs.keys() != set(names := [one.name for one in self._inputs]):
                raise ValueError(f"this TimeSync matches {', '.join(names)}. Make another for other inputs")
            return
        if len(inputs) < 2:
            raise ValueError("TimeSync needs two inputs or more, as in read(ctx, video=VideoFrame, imu=dict)")
        for into in inputs.values():
            builder_for(dict if into is None else into)  # a class that cannot be built then costs no bag
        self._inputs = [_Input(name) for name in inputs]

    def _read(self, ctx: Context, inputs: dict[str, type | None], queued: dict[str, int]) -> _Sets:
        self._is_unread = False
        yield from self._hand_out()
        weight = 0
        while weight < _MAX_WEIGHT_A_CALL and (unread := [one for one in self._inputs if queued[one.name]]):
            one = min(unread, key=lambda one: one.latest_ns)  # so that a backlog is matched as it is read
            bag, ns = ctx.inputs.read_with_timestamp(one.name)
            if bag is None or ns is None:
                queued[one.name] = 0
                continue
            queued[one.name] -= 1
            try:
                held = _Held(bag, ns, inputs[one.name])
            except Exception:
                one.added += 1
                one.unmatched += 1
                raise
            weight += held.weight
            self._add(one, held)
            yield from self._hand_out()

    def _hand_out(self) -> _Sets:
        while self._ready:
            chosen = self._ready.popleft()  # it keeps the frames valid until the loop's body is done
            bags, timestamps = {}, {}
            for one, held in zip(self._inputs, chosen, strict=True):
                one.matched += 1
                bags[one.name], timestamps[one.name] = held.bag, held.ns
            yield bags, timestamps

    def _add(self, one: _Input, held: _Held) -> None:
        one.added += 1
        if held.ns < one.latest_ns:
            one.late_in_a_row += 1
            if one.late_in_a_row == _LATE_BAGS_TO_RESTART:
                self._restart(one)
        if held.ns <= one.latest_ns:
            one.unmatched += 1
            return
        one.latest_ns, one.late_in_a_row = held.ns, 0
        if held.ns <= self._settled_ns:
            one.unmatched += 1
            return
        one.bags.append(held)
        one.weight += held.weight
        self._sweep()
        self._make_room(one)

    def _restart(self, one: _Input) -> None:
        """Without this, a clock that was set back, or one stamp far in the future, would end all matching."""
        self._warn(f"the timestamps of {one.name} went back and stayed there, so TimeSync follows them")
        self._settle()
        one.give_up(len(one.bags))
        one.latest_ns = self._settled_ns = _NEVER

    def _sweep(self) -> None:
        contenders = self._contenders
        while all(one.swept < len(one.bags) for one in self._inputs):
            stamps = [one.bags[one.swept].ns for one in self._inputs]
            start, end = min(stamps), max(stamps)
            widest = contenders[-1][1] - contenders[-1][0] - 1 if contenders else self._tolerance_ns
            if end - start <= widest:
                contenders.append((start, end))
            earliest = [one for one, ns in zip(self._inputs, stamps, strict=True) if ns == start]
            if not contenders:
                for one in earliest:
                    one.give_up(1)
            elif start < contenders[-1][1]:
                for one in earliest:
                    one.swept += 1
            else:
                self._settle()

    def _settle(self) -> None:
        """The last contender wins. So does an earlier one that lost only to a loser."""
        winners: list[tuple[int, int]] = []
        while self._contenders:
            span = self._contenders.pop()
            if not winners or span[1] < winners[-1][0]:
                winners.append(span)
        for start, end in reversed(winners):
            self._ready.append([one.take(start, end) for one in self._inputs])
            self._settled_ns = end

    def _make_room(self, grown: _Input) -> None:
        while (too_many := len(grown.bags) > _MAX_BAGS) or sum(one.weight for one in self._inputs) > _MAX_WEIGHT:
            if self._contenders:
                self._settle()
                continue
            (grown if too_many else max(self._inputs, key=lambda one: one.weight)).give_up(1)
            awaited = ", ".join(one.name for one in self._inputs if not one.bags)
            self._warn(f"TimeSync is full while it waits for {awaited}, so its oldest bags go unmatched")

    def _warn(self, message: str) -> None:
        times = self._warnings[message] = self._warnings.get(message, 0) + 1
        if str(times).rstrip("0") == "1":  # a power of ten
            log.warn(message, times=times)
