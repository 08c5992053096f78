"""A frame as the protobuf message `foxglove.RawImage`, with more fields for its surface ID, format and YUV.

One fixed message does not earn a dependency on protobuf, so this spells out what it needs of the wire format.
"""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ..stream._formats import YUV_INFO

SCHEMA_NAME = "foxglove.RawImage"
# The same message under another name, so that viewers do not take an array for an image.
ARRAY_SCHEMA_NAME = "tatolab.ArrayMemory"
# Each format's encoding, and the bytes that a pixel takes in its first plane.
_ENCODINGS = {
    "rgba": ("rgba8", 4),
    "rgb": ("rgb8", 3),
    "bgr": ("bgr8", 3),
    "gray": ("mono8", 1),
    "gray16": ("mono16", 2),
    "float32": ("32FC1", 4),
    "nv12": ("nv12", 1),
    "bytes": ("bytes", 1),
}

_TIMESTAMP, _WIDTH, _HEIGHT, _ENCODING, _STEP, _DATA, _FRAME_ID, _SURFACE_ID = 1, 2, 3, 4, 5, 6, 7, 100
_FORMAT, _MATRIX, _FULL_RANGE, _CENTERED_CHROMA = 101, 102, 103, 104
_VARINT, _SIZED, _FIXED32 = 0, 2, 5
# The types of google.protobuf.FieldDescriptorProto.
_TYPES = {"int64": 3, "int32": 5, "fixed32": 7, "string": 9, "bytes": 12}
_MESSAGE_TYPE = 11


class Image(NamedTuple):
    surface_id: str
    width: int
    height: int
    pixels: bytes | memoryview  # in the stored format, with no gaps, as one dimension of bytes
    format: str = "rgba"
    yuv: tuple[int, int, int] | None = None  # as a frame's `_yuv`


def stored_format(format: str) -> str:
    """RawImage has no i420, but nv12 is the same values in another order."""
    return "nv12" if format == "i420" else format


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)


def _number(field: int, value: int) -> bytes:
    return _varint(field << 3 | _VARINT) + _varint(value)


def _fixed(field: int, value: int) -> bytes:
    return _varint(field << 3 | _FIXED32) + struct.pack("<I", value)


def _opening(field: int, size: int) -> bytes:
    return _varint(field << 3 | _SIZED) + _varint(size)


def _sized(field: int, value: str | bytes) -> bytes:
    data = value.encode() if isinstance(value, str) else value
    return _opening(field, len(data)) + data


def _describe_field(name: str, number: int, kind: str) -> bytes:
    typed = _number(5, _TYPES[kind]) if kind in _TYPES else _number(5, _MESSAGE_TYPE) + _sized(6, kind)
    return _sized(2, _sized(1, name) + _number(3, number) + _number(4, 1) + typed)


def _describe_file(message: str, fields: list[tuple[str, int, str]], imports: bytes = b"") -> bytes:
    package, _, name = message.rpartition(".")
    body = _sized(1, name) + b"".join(_describe_field(*field) for field in fields)
    return _sized(
        1, _sized(1, f"{message}.proto") + _sized(2, package) + imports + _sized(4, body) + _sized(12, "proto3")
    )


def schema(name: str) -> bytes:
    """The message's FileDescriptorSet."""
    stamp = "google.protobuf.Timestamp"
    fields = [
        ("timestamp", _TIMESTAMP, f".{stamp}"),
        ("width", _WIDTH, "fixed32"),
        ("height", _HEIGHT, "fixed32"),
        ("encoding", _ENCODING, "string"),
        ("step", _STEP, "fixed32"),
        ("data", _DATA, "bytes"),
        ("frame_id", _FRAME_ID, "string"),
        ("surface_id", _SURFACE_ID, "string"),
        ("format", _FORMAT, "string"),
        ("matrix", _MATRIX, "fixed32"),
        ("full_range", _FULL_RANGE, "fixed32"),
        ("centered_chroma", _CENTERED_CHROMA, "fixed32"),
    ]
    stamp_file = _describe_file(stamp, [("seconds", 1, "int64"), ("nanos", 2, "int32")])
    return stamp_file + _describe_file(name, fields, _sized(3, f"{stamp}.proto"))


def preamble(image: Image, wall_ns: int, viewpoint: str) -> bytes:
    """The whole message but for the pixels, which come last so that they need not be copied into it."""
    seconds, nanoseconds = divmod(wall_ns, 1_000_000_000)
    encoding, pixel_size = _ENCODINGS[stored_format(image.format)]
    return b"".join(
        [
            _sized(_TIMESTAMP, _number(1, seconds) + _number(2, nanoseconds)),
            _fixed(_WIDTH, image.width),
            _fixed(_HEIGHT, image.height),
            _sized(_ENCODING, encoding),
            _fixed(_STEP, image.width * pixel_size),
            _sized(_FRAME_ID, viewpoint),
            _sized(_SURFACE_ID, image.surface_id),
            _sized(_FORMAT, image.format),
            *map(_fixed, (_MATRIX, _FULL_RANGE, _CENTERED_CHROMA), image.yuv or ()),
            _opening(_DATA, len(image.pixels)),
        ]
    )


def _read_varint(data: memoryview) -> tuple[int, memoryview]:
    value = 0
    for count, byte in enumerate(data[:10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, data[count + 1 :]
    raise ValueError("a frame's message is damaged")


def _fields(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    while data:
        tag, data = _read_varint(data)
        size, data = _read_varint(data) if tag & 7 == _SIZED else (4, data)
        if tag & 7 not in (_SIZED, _FIXED32) or size > len(data):
            raise ValueError("a frame's message is damaged")
        yield tag >> 3, data[:size]
        data = data[size:]


def decode(message: bytes | memoryview) -> Image:
    """Its pixels are a view of `message`. Raises ValueError for anything but a whole frame."""
    fields = dict(_fields(memoryview(message)))
    numbers = _WIDTH, _HEIGHT, _MATRIX, _FULL_RANGE, _CENTERED_CHROMA
    width, height, matrix, is_full, is_centered = (int.from_bytes(fields.get(n, b"")[:4], "little") for n in numbers)
    pixels, format = fields.get(_DATA, b""), str(fields.get(_FORMAT, b"rgba"), "utf-8")
    encoding, pixel_size = _ENCODINGS.get(stored_format(format), ("", 0))
    yuv = (matrix, is_full, is_centered) if encoding == "nv12" else None
    size = width * height * pixel_size + (2 * ((width + 1) // 2) * ((height + 1) // 2) if yuv else 0)
    if not pixels or len(pixels) != size or matrix >= len(YUV_INFO["matrix"]) or _SURFACE_ID not in fields:
        raise ValueError("a frame's message is damaged")
    return Image(str(fields[_SURFACE_ID], "utf-8"), width, height, pixels, format, yuv)
