"""Makes a recorded bag fit to be sent: its frames are made again under new IDs, and its times are moved."""

import re
from collections import OrderedDict

from .. import _native
from ..stream import Context, VideoFrame
from . import image, layout

# Of frames that are kept in case a later bag names them too. A node may hold 1 GiB.
KEPT_BYTES = 256 << 20

_SURFACE_ID = re.compile(r"\d+#\d+")


def moved(time_ns: int, shift_ns: int) -> int:
    """Within what a timestamp can be. The lowest 64-bit number means none."""
    return max(1 - 2**63, min(time_ns + shift_ns, 2**63 - 1))


def _packed(value: str | int) -> bytes:
    return _native.pack({"": value})[2:]


class Reviver:
    """For one pass through a file."""

    def __init__(self, ctx: Context, shift_ns: int) -> None:
        self.may_lack_frames = False  # since a part of the file was lost
        self._ctx = ctx
        self._shift_ns = shift_ns
        self._stored: OrderedDict[str, tuple[image.Image, int]] = OrderedDict()
        self._made: dict[str, VideoFrame] = {}

    def store(self, message: memoryview, timestamp_ns: int) -> None:
        picture = image.decode(message)
        self._stored[picture.surface_id] = picture, timestamp_ns
        self._stored.move_to_end(picture.surface_id)
        if len(self._stored) > layout.FRAME_WINDOW:
            self._made.pop(self._stored.popitem(last=False)[0], None)

    def _make(self, recorded_id: str) -> VideoFrame:
        picture, timestamp_ns = self._stored[recorded_id]
        frame = self._ctx.new_frame(picture.width, picture.height, moved(timestamp_ns, self._shift_ns))
        memoryview(frame).cast("B")[:] = picture.pixels
        return frame

    def _frames_for(self, texts: list[str]) -> dict[str, VideoFrame]:
        if self.may_lack_frames and any(text not in self._stored and _SURFACE_ID.fullmatch(text) for text in texts):
            raise ValueError("a frame that it names was in the damaged part")
        named = dict.fromkeys(text for text in texts if text in self._stored)
        spare = [name for name in self._made if name not in named]
        while sum(len(self._stored[name][0].pixels) for name in spare) > KEPT_BYTES:
            del self._made[spare.pop(0)]
        for name in named:
            if name not in self._made:
                self._made[name] = self._make(name)
        return {name: self._made[name] for name in named}

    def revive(self, bag: bytes) -> bytes:
        """Its frames stay valid until the next call. Raises ValueError for bytes that cannot be sent."""
        places = _native.ids_and_times(bag)
        if not places:
            return bag
        frames = self._frames_for([value for _, _, value in places if isinstance(value, str)])
        pieces, copied = [], 0
        for start, end, value in places:
            if isinstance(value, int) and self._shift_ns:
                pieces += [bag[copied:start], _packed(moved(value, self._shift_ns))]
            elif isinstance(value, str) and value in frames:
                pieces += [bag[copied:start], _packed(frames[value].surface_id)]
            else:
                continue
            copied = end
        return b"".join([*pieces, bag[copied:]])
