"""A recording's bags as Python values, with their arrays and pixels. It needs no runtime."""

from collections import Counter, OrderedDict
from collections.abc import Collection, Iterator
from typing import Any

import numpy
from numpy.typing import NDArray

from .. import _native
from ..stream._formats import PACKED, check_size
from . import image, layout
from .layout import Output
from .reader import Channel, Flaw, Recording, decode_drops

# Each is copied, and a small bag can name the same memory very many times. It is as much as a node may hold.
MAX_SHARED_BYTES = 1 << 30
# RGBA would round these to 8 bits.
_EXACT_FORMATS = ("gray16", "float32")

# As a reader's Message, with a bag's dict, a count of drops, or the bytes of a frame or of an array's memory.
Decoded = tuple[Channel, int, int, Any]


def _pixels(frame: image.Image) -> NDArray[Any]:
    if frame.format in _EXACT_FORMATS:
        return numpy.frombuffer(frame.pixels, PACKED[frame.format][0]).reshape(frame.height, frame.width).copy()
    check_size("a frame", frame.width, frame.height)
    rgba = numpy.empty((frame.height, frame.width, 4), numpy.uint8)
    stored = image.stored_format(frame.format)
    _native.fill_rgba(stored, (frame.width, frame.height), frame.yuv or (0, 0, 0), frame.pixels, rgba)
    return rgba


def _with_pixels(value: Any, frames: dict[str, dict[str, Any]]) -> Any:
    """A video bag gains its pixels. An ID anywhere else, or beside a key of that name, becomes a video bag."""
    if isinstance(value, str):
        return dict(frames[value]) if value in frames else value
    if isinstance(value, list):
        return [_with_pixels(item, frames) for item in value]
    if not isinstance(value, dict):
        return value
    result = {key: _with_pixels(item, frames) for key, item in value.items()}
    if isinstance(name := value.get("surface_id"), str) and name in frames and "pixels" not in value:
        result.update(surface_id=name, pixels=frames[name]["pixels"])
    return result


class _BagDecoder:
    """For one pass through a file. Its methods raise ValueError for a message that cannot be used."""

    def __init__(self, wants_pixels: bool) -> None:
        self.may_lack_frames = False  # since a part of the file was lost
        self._wants_pixels = wants_pixels
        self._stored: OrderedDict[str, image.Image] = OrderedDict()
        self._shared_bytes = 0  # of the bag that is being decoded

    def store(self, message: memoryview) -> None:
        stored = image.decode(message)
        self._stored[stored.surface_id] = stored
        self._stored.move_to_end(stored.surface_id)
        if len(self._stored) > layout.FRAME_WINDOW:
            self._stored.popitem(last=False)

    def _elements(self, surface_id: str, offset: int, size: int) -> bytes | memoryview:
        if surface_id not in self._stored:
            raise ValueError("the memory of one of its arrays is not in the file")
        self._shared_bytes += size
        if self._shared_bytes > MAX_SHARED_BYTES:
            raise ValueError("its arrays are over 1 GiB")
        return self._stored[surface_id].pixels[offset : offset + size]

    def _frames(self, texts: list[str]) -> dict[str, dict[str, Any]]:
        frames = {}
        for text in dict.fromkeys(texts):
            if (frame := self._stored.get(text)) and frame.format != "bytes":
                about = {"surface_id": text, "width": frame.width, "height": frame.height, "format": frame.format}
                frames[text] = {**about, "pixels": _pixels(frame)}
            elif not frame and self.may_lack_frames and layout.SURFACE_ID.fullmatch(text):
                raise ValueError("a frame that it names was in the damaged part")
        return frames

    def decode(self, packed: bytes) -> dict[str, Any]:
        texts: list[str] = []
        _native.rewrite_bag(packed, 0, texts.append)
        if not texts:
            return _native.unpack(packed)
        self._shared_bytes = 0
        bag = _native.unpack_recorded(packed, self._elements)
        if self._wants_pixels and (frames := self._frames(texts)):
            bag = _with_pixels(bag, frames)
        return bag


def decode(recording: Recording, outputs: Collection[Output], *, wants_pixels: bool) -> Iterator[Decoded | Flaw]:
    """The bags of `outputs`, and everything else in the file, with a Flaw for whatever is left out."""
    decoder, bag_count, is_flawed = _BagDecoder(wants_pixels), 0, False
    unusable: Counter[Output] = Counter()
    for item in recording.messages():
        if isinstance(item, Flaw):
            decoder.may_lack_frames = is_flawed = True
            yield item
            continue
        channel, log_time, publish_time, data = item
        value: Any = data
        try:
            if channel.kind == layout.BAGS:
                bag_count += 1
                if channel.output not in outputs:
                    continue
                value = decoder.decode(bytes(data))
            elif channel.kind == layout.DROPS:
                value = decode_drops(data)
            else:
                decoder.store(data)
        except ValueError as error:
            decoder.may_lack_frames |= channel.kind in (layout.FRAMES, layout.ARRAYS)
            unusable[channel.output] += 1
            if unusable[channel.output] == 1:
                yield Flaw(False, f"{recording.path} has a message of {channel.output.address} left out: {error}")
        else:
            yield channel, log_time, publish_time, value

    for output, count in unusable.items():
        if count > 1:
            yield Flaw(False, f"{recording.path} has {count} messages of {output.address} left out, in all")
    if not is_flawed and recording.written != bag_count:
        yield Flaw(False, f"{recording.path} should have {recording.written} bags, and {bag_count} were found")
