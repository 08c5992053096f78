"""The inputs of a node that has an `audio_window`, which cut each link's audio into windows."""

from __future__ import annotations

import _thread
from collections import deque

from .. import _native, _parts
from ..stream import log
from ..stream._context import Context
from ..stream._into import builder_for

try:
    from .._audio import Resampler
except ModuleNotFoundError:
    raise ImportError(_parts.why_left_out("resampler")) from None

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..stream._audio import AudioWindowContract


class _Link:
    """Cuts windows only as they are read: with a small hop, one block makes very many."""

    def __init__(self, source: str, contract: AudioWindowContract) -> None:
        self.source = source
        self.size = contract.window_size
        self.hop = contract.hop or contract.window_size
        self.resampler = Resampler(contract.sample_rate, contract.channels or 0, contract.dtype == "i16")
        self.to_skip = 0
        self.restarts = 0

    def has_window(self) -> bool:
        skipped = min(self.to_skip, self.resampler.queued())
        self.resampler.consume(skipped)
        self.to_skip -= skipped
        return self.resampler.queued() >= self.size

    def take(self) -> bytes:
        self.to_skip = self.hop
        return self.resampler.peek(self.size)

    def restart(self) -> None:
        self.to_skip = 0
        self.restarts += 1
        if self.restarts & (self.restarts - 1) == 0:  # a power of two
            message = f"the sound from {self.source} has a gap, so its window starts again ({self.restarts} so far)"
            log.warn(message, samples_left_out=self.resampler.queued())


class _Port:
    def __init__(self, inputs: _native.Inputs, name: str, contract: AudioWindowContract) -> None:
        self.inputs = inputs
        self.name = name
        self.contract = contract
        self.lock = _thread.RLock()
        self.links: dict[str, _Link] = {}
        self.ready: deque[_Link] = deque()  # those that may have a window
        self.after_gap: tuple[bytes, str, int, bool] | None = None  # waits until the run before it has been read out
        inputs._note_piece(name, None, False)

    def next_link(self) -> _Link | None:
        while self.ready and not self.ready[0].has_window():
            self.ready.popleft()
        return self.ready[0] if self.ready else None

    def pull(self) -> bool:
        """Takes in one bag, if there is one."""
        held, self.after_gap = self.after_gap, None
        if (bag := held or self.inputs._read_packed(self.name)) is None:
            return False
        source = bag[1]
        link = self.links.get(source) or self.links.setdefault(source, _Link(source, self.contract))
        if held:
            link.restart()
        if not link.resampler.push(*bag):
            link.resampler.end_run()
            self.after_gap = bag
        self.ready.append(link)
        return True

    def fill(self) -> _Link | None:
        with self.lock:
            while not (link := self.next_link()) and self.pull():
                pass
            return link

    def read(self, into: Any) -> tuple[Any, int | None, str | None]:
        build = None if into is None else builder_for(into)
        with self.lock:
            if not (link := self.fill()):
                self.inputs._note_piece(self.name, None, False)
                return None, None, None
            bag = _native.unpack(packed := link.take())
            timestamp_ns = bag["first_sample_timestamp_ns"]
            self.inputs._note_piece(self.name, timestamp_ns, bool(self.next_link() or self.after_gap), packed)
        return build(bag) if build else bag, timestamp_ns, link.source

    def end(self) -> None:
        with self.lock:
            for link in self.links.values():
                link.resampler.end_run()
                self.ready.append(link)


class _Inputs:
    """Has the methods of `_native.Inputs`, to which it leaves the other ports."""

    def __init__(self, contracts: dict[str, AudioWindowContract]) -> None:
        self._plain = _native.Inputs()
        self._ports = {_native.cast_name(name): _Port(self._plain, name, one) for name, one in contracts.items()}
        self.dropped = self._plain.dropped
        self.inbound_link_names = self._plain.inbound_link_names

    def _windowed(self, port: object) -> _Port | None:
        return self._ports.get(_native.cast_name(port)) if isinstance(port, str) else None

    def read(self, port: str, *, into: Any = None) -> Any:
        windowed = self._windowed(port)
        return windowed.read(into)[0] if windowed else self._plain.read(port, into=into)

    def read_with_timestamp(self, port: str, *, into: Any = None) -> Any:
        windowed = self._windowed(port)
        return windowed.read(into)[:2] if windowed else self._plain.read_with_timestamp(port, into=into)

    def read_from_inbound_link(self, port: str, *, into: Any = None) -> Any:
        windowed = self._windowed(port)
        return windowed.read(into)[::2] if windowed else self._plain.read_from_inbound_link(port, into=into)

    def read_all(self, port: str, *, into: Any = None) -> list[Any]:
        if not (windowed := self._windowed(port)):
            return self._plain.read_all(port, into=into)
        windows: list[Any] = []
        with windowed.lock:
            # Only what is queued now, or a fast writer would keep the call from ever returning.
            bags = self._plain._queued(port)
            try:
                while True:
                    if windowed.next_link():
                        windows.append(windowed.read(into)[0])
                    elif not (windowed.after_gap or (bags := bags - 1) >= 0) or not windowed.pull():
                        return windows
            except Exception as error:
                if not windows:
                    raise
                log.error(f"cannot read all of {port}: {error}")  # to raise would lose the windows that were read
                return windows

    def has_data(self, port: str) -> bool:
        if not (windowed := self._windowed(port)):
            return self._plain.has_data(port)
        with windowed.lock:
            found = windowed.fill() is not None
            self._plain._note_piece(port, None, found)
        return found

    def finished(self, port: str) -> bool:
        return self._plain.finished(port) and not self.has_data(port)

    def clear(self, port: str) -> int:
        if not (windowed := self._windowed(port)):
            return self._plain.clear(port)
        with windowed.lock:
            windowed.links.clear()
            windowed.ready.clear()
            windowed.after_gap = None
            self._plain._note_piece(port, None, False)
            return self._plain.clear(port)

    def _queued(self, port: str) -> int:
        """For a windowed port only a guide, but never 0 while there is a window."""
        return (bool(self._windowed(port)) and self.has_data(port)) + self._plain._queued(port)


class WindowedContext(Context):
    __slots__ = ("_has_finished", "_ports")

    def __init__(self, plain: Context, contracts: dict[str, AudioWindowContract]) -> None:
        super().__init__(plain.config, plain.node_id, plain.runtime_id)
        inputs: Any = _Inputs(contracts)
        self.inputs = inputs
        self._ports: list[_Port] = list(inputs._ports.values())
        self._has_finished = False

    def finish(self) -> None:
        self._has_finished = True
        super().finish()

    def _serve_last_windows(self, process: Callable[[Context], object]) -> None:
        for port in self._ports:
            if self._has_finished or port.next_link():
                continue
            port.end()
            left = None
            while (link := port.next_link()) and left != (left := (link, link.resampler.queued())):
                process(self)
