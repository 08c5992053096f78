"""Bags on the test's side of the links, and the frames that they name."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _native
from ..stream._frame import VideoFrame
from .scope import as_the_test

if TYPE_CHECKING:
    import numpy
    from numpy.typing import NDArray

MAX_BAG_FRAMES = 16
# Of the pool's 16,384. Past this many, sent bags keep copies of their pixels, so that nodes can still make frames.
MOST_FRAMES_KEPT = 4096

_SURFACE_ID = re.compile(r"[0-9]{1,20}#[0-9]{1,20}")
_kept: weakref.WeakSet[_KeptFrame | _KeptArray] = weakref.WeakSet()


class _KeptFrame(VideoFrame):
    """Unlike its base, it can be in a WeakSet."""


class _KeptArray:
    """Stands for a shared array there, which cannot be hashed."""


def _with_leaves(value: Any, replace: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _with_leaves(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_leaves(item, replace) for item in value]
    return replace(value)


def _with_ids(value: Any, replace: Callable[[str], str]) -> Any:
    return _with_leaves(value, lambda v: replace(v) if isinstance(v, str) and _SURFACE_ID.fullmatch(v) else v)


def _frames_in(bag: dict[str, Any]) -> dict[str, _KeptFrame]:
    frames = {}

    def hold(surface_id: str) -> str:
        with suppress(RuntimeError):  # text that only looks like an ID
            frames[surface_id] = _KeptFrame.from_bag({"surface_id": surface_id})
        return surface_id

    _with_ids(bag, hold)
    return frames


def frame_of(image: Any, format: str | None, timestamp_ns: int | None) -> VideoFrame:
    try:
        return VideoFrame._from_image(image, format, timestamp_ns)
    except ValueError as error:
        raise TypeError(f'{error}. Send any other array in a bag, as in {{"values": array}}') from None


def _copy_out(frame: VideoFrame) -> Callable[[], VideoFrame]:
    """What makes the frame again, from a copy that takes no place in the pool."""
    about = frame.format, frame.width, frame.height, frame.timestamp_ns
    return partial(VideoFrame._make, *about, bytes(frame._bytes(frame.format)), frame._yuv)


class SentBag(dict[str, Any]):
    """A bag that the node wrote. It is a dict, which keeps the frames that it names valid."""

    def __init__(self, bag: dict[str, Any], timestamp_ns: int) -> None:
        self._arrays: list[_KeptArray] = []
        super().__init__(_with_leaves(bag, self._keep_array))
        self.timestamp_ns = timestamp_ns
        self._frames = _frames_in(bag)
        self._copies: dict[str, Callable[[], VideoFrame]] = {}
        if len(_kept) >= MOST_FRAMES_KEPT:
            self._copies = {key: _copy_out(frame) for key, frame in self._frames.items()}
            self._frames = {}
        _kept.update([*self._frames.values(), *self._arrays])

    def _keep_array(self, value: Any) -> Any:
        if not hasattr(value, "flags") or value.flags.writeable:
            return value
        if len(_kept) < MOST_FRAMES_KEPT:
            self._arrays.append(_KeptArray())
            return value
        copy = value.copy()
        copy.setflags(write=False)
        return copy

    @property
    def pixels(self) -> NDArray[numpy.uint8]:
        """The image of a video bag, as a read-only (height, width, 4) array of RGBA."""
        pixels: NDArray[numpy.uint8] = self.frame._planes()
        pixels.setflags(write=False)
        return pixels

    @property
    def frame(self) -> VideoFrame:
        """The frame of a video bag, in its own format."""
        make = self._copies.get(self.get("surface_id", ""))
        return make() if make else VideoFrame.from_bag(self)


class HeldBag(NamedTuple):
    """A bag as it was when it was sent, and what keeps its frames valid."""

    bag: dict[str, Any]
    timestamp_ns: int | None
    frames: object


def restore(sent: SentBag) -> HeldBag:
    """Makes frames again of those that were kept as copies."""
    frames = {key: make() for key, make in sent._copies.items()}
    bag = _with_ids(sent, lambda key: frames[key].surface_id if key in frames else key)
    return HeldBag(bag, sent.timestamp_ns, frames)


def hold_bag(given: Any, timestamp_ns: int | None, format: str | None = None) -> HeldBag:
    if timestamp_ns is not None and not hasattr(timestamp_ns, "__index__"):
        raise TypeError(f"timestamp_ns must be an int of nanoseconds, not {type(timestamp_ns).__name__}")
    if timestamp_ns is not None and not -(2**63) <= timestamp_ns < 2**63:
        raise OverflowError("timestamp_ns does not fit in 64 bits")
    if isinstance(given, SentBag):
        restored = restore(given)
        given, timestamp_ns = restored.bag, given.timestamp_ns if timestamp_ns is None else timestamp_ns
    elif format or (not isinstance(given, Mapping) and hasattr(given, "__array_interface__")):
        given = frame_of(given, format, timestamp_ns)
    bag = _native.as_received(given)
    frames = _frames_in(bag)
    if len(frames) > MAX_BAG_FRAMES:
        raise ValueError(f"the bag names {len(frames)} frames, and a bag may name {MAX_BAG_FRAMES} at most")
    return HeldBag(bag, timestamp_ns, frames)


class Outbox:
    """Takes each bag as soon as it is written, in the thread that wrote it."""

    def __init__(self, ports: list[str]) -> None:
        self.bags: dict[str, list[SentBag]] = {port: [] for port in ports}
        self.lock = threading.RLock()

    def collect(self, native: _native.Harness) -> None:
        with self.lock, as_the_test():
            for port, bags in self.bags.items():
                while found := native.drain(port):
                    bags.append(SentBag(_native.unpack(found[0]), found[1]))
