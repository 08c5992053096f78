"""A structured dtype as JSON, to travel with an array: numpy's dict of `names`, `formats`, `offsets` and `itemsize`.

A field's format is a `dtype.str`, another such dict, or a list of one of those and a shape.
"""

from __future__ import annotations

import json
from functools import lru_cache
from typing import Any

import numpy

_PLAIN_KINDS = "biufcmMSUV"


def _describe(dtype: numpy.dtype[Any]) -> Any:
    if dtype.subdtype:
        return [_describe(dtype.subdtype[0]), dtype.subdtype[1]]
    if dtype.names is None or dtype.fields is None:
        return dtype.str
    fields = [dtype.fields[name] for name in dtype.names]
    return {
        "names": dtype.names,
        "formats": [_describe(field[0]) for field in fields],
        "offsets": [field[1] for field in fields],
        "itemsize": dtype.itemsize,
    }


def _build(described: Any) -> Any:
    if isinstance(described, list):
        return numpy.dtype((_build(described[0]), tuple(described[1])))
    if isinstance(described, dict):
        return numpy.dtype({**described, "formats": [_build(each) for each in described["formats"]]})  # type: ignore[call-overload]
    dtype = numpy.dtype(str(described))
    if dtype.kind not in _PLAIN_KINDS or dtype.hasobject:
        raise ValueError(f"a field cannot be {described}")
    return dtype


@lru_cache(maxsize=256)
def encode(dtype: numpy.dtype[Any]) -> bytes | None:
    """None for a dtype whose bytes are not its whole value, or that has no fields."""
    return json.dumps(_describe(dtype)).encode() if dtype.names and not dtype.hasobject else None


@lru_cache(maxsize=256)
def decode(text: bytes) -> Any:
    """Another process wrote it, so it may raise anything."""
    dtype = _build(json.loads(text))
    if not dtype.names:
        raise ValueError("it has no fields")
    return dtype
