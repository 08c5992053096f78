"""What `tatolab.connect()` returns."""

from __future__ import annotations

import json
import threading
import time
import warnings
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, overload

from .. import _native
from .._load import values
from ..stream._frame import VideoFrame
from ..stream._into import builder_for
from ..stream._node import expect, link_options
from ..stream._shared_array import new_array
from . import requests
from .subscription import Subscription

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from ..stream._formats import Format

_T = TypeVar("_T")
_Profile = Literal["ordered", "newest"]

_QUEUED, _PUSHED_OUT, _FULL, _CLOSED = range(4)  # enum tl_send_result
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.0001, 0.02


class _Sender:
    def __init__(self, address: str) -> None:
        self.address = address
        self.lock = threading.Lock()
        self.guest: _native.Guest | None = None

    def send(self, frames: _native.Guest, bag: Any, timestamp_ns: int | None) -> None:
        pause_s = _FIRST_PAUSE_S
        with self.lock:
            while True:
                if not self.guest:
                    frames.make_current()  # raises once the connection has been closed
                    self.guest = requests.open_guest(
                        f"send to {self.address}", frames, op="open_input", address=self.address
                    )
                if (state := self.guest.send(bag, timestamp_ns)) == _QUEUED:
                    return
                if state == _PUSHED_OUT:
                    message = f"{self.address} is full and has not been read for 10 s, so its oldest bag was dropped"
                    return warnings.warn(message, RuntimeWarning, stacklevel=3)
                if state == _CLOSED:  # the node may be running again by now
                    self.close()
                    self.guest = None
                else:
                    time.sleep(pause_s := min(2 * pause_s, _LONGEST_PAUSE_S))

    def close(self) -> None:
        if guest := self.guest:
            guest.close()


class Runtime:
    """This machine's runtime. Any thread may use it, but not the child of a fork. Leaving a `with` block closes it."""

    def __init__(self) -> None:
        self._frames: _native.Guest | None = requests.open_guest("connect", None, op="open_frames")
        self._senders: dict[str, _Sender] = {}
        self._subscriptions: weakref.WeakSet[Subscription[Any]] = weakref.WeakSet()

    def _open(self) -> _native.Guest:
        if not (frames := self._frames):
            raise ValueError("this connection has been closed. Make another with tatolab.connect()")
        frames.make_current()
        return frames

    @overload
    def subscribe(
        self, address: str, *, into: None = None, delivery_profile: _Profile = "ordered", capacity: int | None = None
    ) -> Subscription[dict[str, Any]]: ...
    @overload
    def subscribe(
        self, address: str, *, into: type[_T], delivery_profile: _Profile = "ordered", capacity: int | None = None
    ) -> Subscription[_T]: ...
    def subscribe(
        self, address: str, *, into: Any = None, delivery_profile: _Profile = "ordered", capacity: int | None = None
    ) -> Subscription[Any]:
        """Links this program to the output `stream/node/port`, exposed or not. It never makes the writer wait."""
        expect("an address", address, str)
        if into is not None:
            builder_for(into)
        options = link_options(delivery_profile, capacity)
        guest = requests.open_guest(f"subscribe to {address}", self._open(), op="subscribe", address=address, **options)
        self._subscriptions.add(subscription := Subscription[Any](guest, into))
        return subscription

    def send(self, address: str, bag: Mapping[str, Any] | VideoFrame, timestamp_ns: int | None = None) -> None:
        """Writes to the input `stream/node/port`, and returns once the bag is queued there."""
        expect("an address", address, str)
        frames = self._open()
        sender = self._senders.get(address) or self._senders.setdefault(address, _Sender(address))
        sender.send(frames, bag, timestamp_ns)

    def frame_from(self, array: Any, format: Format | None = None, timestamp_ns: int | None = None) -> VideoFrame:
        """A frame to send, as by `ctx.frame_from`."""
        self._open()
        return VideoFrame._from_image(array, format, timestamp_ns, None)

    def new_array(self, shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """An array that is sent with no copy, as by `ctx.new_array`."""
        self._open()
        return new_array(shape, dtype)

    def set(self, stream: str, config: Mapping[str, object]) -> dict[str, Any]:
        """As `tatolab set`. Each key is `node.key`."""
        self._open()
        settings = [f"{key}={json.dumps(value)}" for key, value in values.plain(config).items()]
        result: dict[str, Any] = requests.ask("set the config", None, op="set", stream=stream, settings=settings)
        return result

    def graph(self, stream: str | None = None) -> dict[str, Any]:
        """What `tatolab graph` prints."""
        self._open()
        result: dict[str, Any] = requests.ask("get the graph", op="graph", stream=stream)
        return result

    def streams(self) -> dict[str, Any]:
        """What `tatolab streams --json` prints."""
        self._open()
        result: dict[str, Any] = requests.ask("list the streams", op="streams")
        return result

    def close(self) -> None:
        """Removes its links. What it has sent stays queued, and the frames that it has read stay valid."""
        frames, self._frames = self._frames, None
        for link in (*self._subscriptions, *self._senders.values(), frames):
            if link:
                link.close()
        self._senders.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
