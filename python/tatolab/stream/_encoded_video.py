"""Encoded video, from encoders and network cameras."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

_REQUIRED = ("bitstream", "codec", "is_sync_point", "group_index", "sequence_index", "width", "height")
_OPTIONAL = ("timestamp_ns", "decode_timestamp_ns", "color_info")


class EncodedVideoFrame:
    """One Annex B access unit: `ctx.inputs.read(port, into=EncodedVideoFrame)`. Decoding can start at a sync point."""

    __slots__ = _REQUIRED + _OPTIONAL

    bitstream: bytes
    codec: str  # "h264" or "h265"
    is_sync_point: bool
    group_index: int  # counts the sender's sync points, from 0
    sequence_index: int  # counts the sender's bags, from 0
    width: int
    height: int
    timestamp_ns: int | None  # when it is shown
    decode_timestamp_ns: int | None  # only where frames are sent in another order than they are shown
    color_info: dict[str, str] | None

    @classmethod
    def from_bag(cls, bag: Mapping[str, Any]) -> EncodedVideoFrame:
        """Ignores extra keys."""
        if missing := [key for key in _REQUIRED if key not in bag]:
            raise ValueError(
                f"this bag is not encoded video: it has no {', '.join(missing)}. Its keys: {', '.join(bag) or 'none'}"
            )
        frame = cls()
        for key in _REQUIRED + _OPTIONAL:
            setattr(frame, key, bag.get(key))
        return frame

    def to_bag(self) -> dict[str, Any]:
        """A new bag, to write."""
        return {key: value for key in _REQUIRED + _OPTIONAL if (value := getattr(self, key)) is not None}

    def __repr__(self) -> str:
        size = f"{self.width}x{self.height}, {len(self.bitstream)} bytes"
        return f"<EncodedVideoFrame {self.codec} #{self.sequence_index}, {size}>"
