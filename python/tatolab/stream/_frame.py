"""Frames in shared memory."""

from __future__ import annotations

from .. import _native

TYPE_CHECKING = False
if TYPE_CHECKING:
    from contextlib import AbstractContextManager
    from typing import Any

    import numpy
    from numpy.typing import NDArray

_DLPACK_CPU = 1


class _Pixels:
    __slots__ = ("frame",)

    def __init__(self, frame: VideoFrame) -> None:
        self.frame = frame

    def __enter__(self) -> NDArray[numpy.uint8]:
        return self.frame._array()

    def __exit__(self, *exception: object) -> None:
        pass


class VideoFrame(_native.Frame):
    """One RGBA image. It stays valid while this object, or any array made from it, lives."""

    __slots__ = ()

    def cpu(self) -> AbstractContextManager[NDArray[numpy.uint8], None]:
        """`with frame.cpu() as pixels` gives a (height, width, 4) uint8 view, with no copy.

        It is read-only, unless this node made the frame and has not yet sent it.
        """
        return _Pixels(self)

    def __dlpack__(self, **options: Any) -> Any:
        pixels = self._array()
        # Before version 1, DLPack cannot say "read-only", and a write to these pages would kill the node.
        knows_read_only = (options.get("max_version") or (0,))[0] >= 1
        if not pixels.flags.writeable and not knows_read_only and options.get("copy") is not False:
            pixels = pixels.copy()
        return pixels.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU, 0

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a VideoFrame cannot be pickled or copied. Use ctx.copy_frame(frame), or copy its pixels")

    def __repr__(self) -> str:
        return f"<VideoFrame {self.surface_id} {self.width}x{self.height} at {self.timestamp_ns} ns>"
