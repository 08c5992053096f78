"""Bags on the test's side of the links, and the frames that they name."""

from __future__ import annotations

import re
import threading
import weakref
from collections.abc import Callable, Mapping
from contextlib import suppress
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
_kept: weakref.WeakSet[_KeptFrame] = weakref.WeakSet()


class _KeptFrame(VideoFrame):
    """Unlike its base, it can be in a WeakSet."""


def _with_ids(value: Any, replace: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _with_ids(item, replace) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_ids(item, replace) for item in value]
    return replace(value) if isinstance(value, str) and _SURFACE_ID.fullmatch(value) else value


def _frames_in(bag: dict[str, Any]) -> dict[str, _KeptFrame]:
    frames = {}

    def hold(surface_id: str) -> str:
        with suppress(RuntimeError):  # text that only looks like an ID
            frames[surface_id] = _KeptFrame.from_bag({"surface_id": surface_id})
        return surface_id

    _with_ids(bag, hold)
    return frames


def frame_of(image: NDArray[Any], timestamp_ns: int | None) -> VideoFrame:
    channels = image.shape[2] if image.ndim == 3 else 1
    if image.dtype != "uint8" or image.ndim not in (2, 3) or channels not in (1, 3, 4):
        raise TypeError(
            f"an image is a uint8 array of shape (height, width), (height, width, 3) or (height, width, 4), not "
            f'{image.dtype} of shape {image.shape}. Send any other array in a bag, as in {{"values": array}}'
        )
    height, width = image.shape[:2]
    frame = VideoFrame._blank(width, height, timestamp_ns)
    with frame.cpu() as pixels:
        pixels[:, :, 3] = 255
        pixels[:, :, : max(channels, 3)] = image.reshape(height, width, channels)
    return frame


class SentBag(dict[str, Any]):
    """A bag that the node wrote. It is a dict, which keeps the frames that it names valid."""

    def __init__(self, bag: dict[str, Any], timestamp_ns: int) -> None:
        super().__init__(bag)
        self.timestamp_ns = timestamp_ns
        self._frames = _frames_in(bag)
        self._copies: dict[str, tuple[NDArray[numpy.uint8], int]] = {}
        if len(_kept) >= MOST_FRAMES_KEPT:
            self._copies = {key: (frame._array().copy(), frame.timestamp_ns) for key, frame in self._frames.items()}
            self._frames = {}
        _kept.update(self._frames.values())

    @property
    def pixels(self) -> NDArray[numpy.uint8]:
        """The image of a video bag, as a read-only (height, width, 4) array."""
        if (copy := self._copies.get(self.get("surface_id", ""))) is None:
            return VideoFrame.from_bag(self)._array()
        copy[0].setflags(write=False)
        return copy[0]


class HeldBag(NamedTuple):
    """A bag as it was when it was sent, and what keeps its frames valid."""

    bag: dict[str, Any]
    timestamp_ns: int | None
    frames: object


def restore(sent: SentBag) -> HeldBag:
    """Makes frames again of those that were kept as copies."""
    frames = {key: frame_of(*copy) for key, copy in sent._copies.items()}
    bag = _with_ids(sent, lambda key: frames[key].surface_id if key in frames else key)
    return HeldBag(bag, sent.timestamp_ns, frames)


def hold_bag(given: Any, timestamp_ns: int | None) -> HeldBag:
    if timestamp_ns is not None and not hasattr(timestamp_ns, "__index__"):
        raise TypeError(f"timestamp_ns must be an int of nanoseconds, not {type(timestamp_ns).__name__}")
    if timestamp_ns is not None and not -(2**63) <= timestamp_ns < 2**63:
        raise OverflowError("timestamp_ns does not fit in 64 bits")
    if isinstance(given, SentBag):
        restored = restore(given)
        given, timestamp_ns = restored.bag, given.timestamp_ns if timestamp_ns is None else timestamp_ns
    elif not isinstance(given, Mapping) and hasattr(given, "__array_interface__"):
        import numpy

        given = frame_of(numpy.asarray(given), timestamp_ns)
    bag = _native.unpack(_native.pack(given))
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
