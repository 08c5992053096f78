"""Compressed pictures, as encoders and network cameras send them."""

from __future__ import annotations

from dataclasses import MISSING, dataclass, field, fields

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any


@dataclass(frozen=True, slots=True, kw_only=True)
class EncodedVideoFrame:
    """One Annex B access unit: `ctx.inputs.read(port, into=EncodedVideoFrame)`. Decoding can start at a sync point."""

    bitstream: bytes = field(repr=False)
    codec: str  # "h264" or "h265"
    is_sync_point: bool
    group_index: int  # counts the sender's sync points, from 0
    sequence_index: int  # counts the sender's bags, from 0
    width: int
    height: int
    timestamp_ns: int | None = None  # when it is shown
    decode_timestamp_ns: int | None = None  # only where frames are sent in another order than they are shown
    color_info: dict[str, str] | None = None

    @classmethod
    def from_bag(cls, bag: Mapping[str, Any]) -> EncodedVideoFrame:
        """Ignores extra keys."""
        if missing := [key.name for key in fields(cls) if key.default is MISSING and key.name not in bag]:
            raise ValueError(
                f"this bag is not encoded video: it has no {', '.join(missing)}. Its keys: {', '.join(bag) or 'none'}"
            )
        return cls(**{key.name: bag[key.name] for key in fields(cls) if key.name in bag})

    def to_bag(self) -> dict[str, Any]:
        """The bag to write."""
        return {key.name: value for key in fields(self) if (value := getattr(self, key.name)) is not None}
