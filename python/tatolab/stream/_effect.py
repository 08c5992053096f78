"""Pixel effects in GLSL."""

from __future__ import annotations

import _thread

from .. import _native
from ._context import Gpu
from ._frame import VideoFrame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

# In the order of `tl_dial_type`: how each is packed into a `tl_dial_value`, and what it takes.
_DIAL_TYPES = {
    "float": ("=f12x", "a number"),
    "int": ("=i12x", "an int of 32 bits"),
    "vec2": ("=2f8x", "2 numbers"),
    "vec4": ("=4f", "4 numbers"),
}


def _check_arguments(gpu: object, dials: object) -> None:
    if not isinstance(gpu, Gpu):
        raise TypeError(f"the first argument must be ctx.gpu, not {type(gpu).__name__}")
    if dials is not None and not hasattr(dials, "items"):
        raise TypeError(f"dials must be a dict by name, not {type(dials).__name__}")


def _pack_dial(name: str, kind: str, value: Any) -> bytes:
    import struct

    layout, expected = _DIAL_TYPES[kind]
    try:
        return struct.pack(layout, *value) if kind.startswith("vec") else struct.pack(layout, value)
    except (struct.error, TypeError, OverflowError):
        raise TypeError(f"the {kind} dial {name!r} takes {expected}, not {value!r:.80}") from None


class GlslPixelEffect:
    """A GLSL function that is run for each pixel of a frame. Make one with `compile`. Any thread may apply it."""

    __slots__ = ("_dials", "_latest", "_shader")

    def __init__(self, shader: _native.Effect, dials: dict[str, str]) -> None:
        self._shader = shader
        self._dials = dials
        self._latest = _thread._local()

    @classmethod
    def compile(cls, gpu: Gpu, effect_glsl: str, dials: Mapping[str, str] | None = None) -> GlslPixelEffect:
        """`effect_glsl` defines `vec4 effect(vec4 source, ivec2 at)`. This is slow, so call it in `setup`.

        `dials` gives the type of each `dials.<name>` that it reads: "float", "int", "vec2" or "vec4".
        """
        _check_arguments(gpu, dials)
        if not isinstance(effect_glsl, str):
            raise TypeError(f"effect_glsl must be the GLSL's text, not {type(effect_glsl).__name__}")
        declared, kinds = dict(dials or {}), list(_DIAL_TYPES)
        for name, kind in declared.items():
            if not isinstance(name, str):
                raise TypeError(f"a dial's name must be a str, not {name!r}")
            if kind not in kinds:
                raise ValueError(f"the type of the dial {name!r} must be one of {kinds}, not {kind!r}")
        pairs = tuple((name, kinds.index(kind)) for name, kind in declared.items())
        return cls(_native.Effect(effect_glsl, pairs), declared)

    def apply_to_frame(
        self, gpu: Gpu, frame: VideoFrame | dict[str, Any], dials: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        """The video bag of a new frame with the size, timestamp and colour of `frame`. Every dial needs a value."""
        _check_arguments(gpu, dials)
        values = self._pack(dials or {})
        result = self._shader.apply(VideoFrame.from_bag(frame) if isinstance(frame, dict) else frame, values)
        self._latest.frame = result  # outside `process`, nothing else holds it until the bag is written
        return result.to_bag()

    def _pack(self, values: Mapping[str, Any]) -> bytes:
        for name in values:
            if name not in self._dials:
                raise ValueError(f"the effect has no dial {name!r}. Its dials: {', '.join(self._dials) or 'none'}")
        if missing := [name for name in self._dials if name not in values]:
            raise ValueError(f"every dial needs a value, and these have none: {', '.join(missing)}")
        return b"".join(_pack_dial(name, kind, values[name]) for name, kind in self._dials.items())
