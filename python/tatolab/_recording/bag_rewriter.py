"""Makes a recorded bag fit to be sent: its frames are made again under new IDs, and its times are moved."""

from collections import OrderedDict

from .. import _native
from ..stream import VideoFrame
from . import image, layout

# Of frames that are kept in case a later bag names them too. A node may hold 1 GiB.
KEPT_BYTES = 256 << 20


def moved(time_ns: int, shift_ns: int) -> int:
    """Within what a timestamp can be. The lowest 64-bit number means none."""
    return max(1 - 2**63, min(time_ns + shift_ns, 2**63 - 1))


class BagRewriter:
    """For one pass through a file."""

    def __init__(self, shift_ns: int) -> None:
        self.may_lack_frames = False  # since a part of the file was lost
        self._shift_ns = moved(0, shift_ns)
        self._stored: OrderedDict[str, tuple[image.Image, int]] = OrderedDict()
        self._made: dict[str, VideoFrame] = {}

    def store(self, message: memoryview, timestamp_ns: int) -> None:
        stored = image.decode(message)
        self._stored[stored.surface_id] = stored, timestamp_ns
        self._stored.move_to_end(stored.surface_id)
        if len(self._stored) > layout.FRAME_WINDOW:
            self._made.pop(self._stored.popitem(last=False)[0], None)

    def _make(self, recorded_id: str) -> VideoFrame:
        stored, timestamp_ns = self._stored[recorded_id]
        about = stored.format, stored.width, stored.height, moved(timestamp_ns, self._shift_ns)
        return VideoFrame._make(*about, stored.pixels, stored.yuv, image.stored_format(stored.format))

    def _new_ids(self, texts: list[str]) -> dict[str, str]:
        if self.may_lack_frames and any(
            layout.SURFACE_ID.fullmatch(text) for text in texts if text not in self._stored
        ):
            raise ValueError("a frame that it names was in the damaged part")
        named = dict.fromkeys(text for text in texts if text in self._stored)
        spare = [name for name in self._made if name not in named]
        while sum(len(self._stored[name][0].pixels) for name in spare) > KEPT_BYTES:
            del self._made[spare.pop(0)]
        for name in named:
            if name not in self._made:
                self._made[name] = self._make(name)
        return {name: self._made[name].surface_id for name in named}

    def rewrite(self, bag: bytes) -> bytes:
        """Its frames stay valid until the next call. Raises ValueError for bytes that cannot be sent."""
        texts: list[str] = []
        shifted = _native.rewrite_bag(bag, self._shift_ns, texts.append)
        return _native.rewrite_bag(shifted, 0, self._new_ids(texts).get) if texts else shifted
