"""Arrays in shared memory."""

from __future__ import annotations

from math import prod
from operator import index

from .. import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from numpy.typing import DTypeLike, NDArray

MAX_BYTES = 256 << 20


def new_array(shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
    kind = _native.numpy().dtype(dtype)
    lengths = tuple(map(index, shape)) if hasattr(shape, "__iter__") else (index(shape),)
    if kind.hasobject or not kind.itemsize or (kind.kind == "V" and not (kind.names or kind.subdtype)):
        raise TypeError(f"a shared array holds numbers, times, fixed-width strings or records of those, not {kind}")
    if min(lengths, default=0) < 0:
        raise ValueError(f"cannot make an array of shape {lengths}: a length is negative")
    if (size := prod(lengths) * kind.itemsize) > MAX_BYTES:
        raise ValueError(f"cannot make an array of shape {lengths} and dtype {kind}: {size:,} bytes is over 256 MiB")
    return _native.Frame._make("bytes", max(size, 1), 1, None)._array("bytes", lengths, kind, 0)
