"""Frames in shared memory."""

from __future__ import annotations

from .. import _native
from ._formats import FORMATS, PACKED, YUV_INFO, check_size, choose, image_bytes, plane_shapes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from contextlib import AbstractContextManager
    from typing import Any, Literal, Self, overload

    import numpy
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    from ._formats import PackedFormat, YuvFormat

    Fit = Literal["stretch", "letterbox", "crop"]

_DLPACK_CPU = 1
# In the order of `enum tl_fit`.
_FITS = ("stretch", "letterbox", "crop")


class _Pixels:
    __slots__ = ("format", "frame")

    def __init__(self, frame: VideoFrame, format: str) -> None:
        self.frame = frame
        self.format = format

    def __enter__(self) -> Any:
        return self.frame._planes(self.format)

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        # numpy and OpenCV say only that the array is read-only.
        if error and ("read-only" in str(error) or "readonly" in str(error)) and (advice := self._advice()):
            if type(error) is ValueError:
                error.args = (f"{error}. {advice}",)
            else:
                error.add_note(advice)

    def _advice(self) -> str | None:
        own = self.frame.format
        if self.frame._bytes(own).readonly:
            option = "" if self.format == "rgba" else f", format={self.format!r}"
            return f"A frame that was received or sent cannot change: write to ctx.copy_frame(frame{option})"
        return None if self.format == own else f"This frame is {own}: write to it through frame.cpu({own!r})"


class VideoFrame(_native.Frame):
    """One image, in its own `format`. It stays valid while this object, or any array made from it, lives."""

    __slots__ = ()

    if TYPE_CHECKING:

        @overload
        def cpu(
            self, format: Literal["rgba", "rgb", "bgr", "gray"] = "rgba"
        ) -> AbstractContextManager[NDArray[numpy.uint8], None]: ...
        @overload
        def cpu(self, format: PackedFormat) -> AbstractContextManager[NDArray[Any], None]: ...
        @overload
        def cpu(self, format: YuvFormat) -> AbstractContextManager[tuple[NDArray[numpy.uint8], ...], None]: ...
        @overload
        def cpu(self, format: str) -> AbstractContextManager[Any, None]: ...

    def cpu(self, format: str = "rgba") -> AbstractContextManager[Any, None]:
        """`with frame.cpu() as pixels` gives a (height, width, 4) uint8 array of RGBA, or the pixels in `format`.

        One channel is (height, width), and "nv12" and "i420" give a tuple of planes. The frame's own format is not
        copied, and any other is converted once. Only the own format of a frame that this node made, and has not yet
        sent, is writable.
        """
        choose("format", format, FORMATS)
        return _Pixels(self, format)

    def to_array(
        self,
        format: PackedFormat = "rgb",
        *,
        size: tuple[int, int] | None = None,
        fit: Fit = "stretch",
        layout: Literal["hwc", "chw"] = "hwc",
        dtype: DTypeLike = "uint8",
    ) -> NDArray[Any]:
        """A new writable array, such as a model's input. `size` is (width, height), and shrinking averages.

        "letterbox" centres the image on black, and "crop" takes its middle. The dtype "float32" runs from 0 to 1.
        Otherwise "gray16" and "float32" have their own dtypes.
        """
        numpy = _native.numpy()
        choose("to_array's format", format, tuple(PACKED))
        own_dtype, pixel = PACKED[format]
        wanted = numpy.dtype(dtype).name
        choose("dtype", wanted, tuple(dict.fromkeys(("uint8", own_dtype, "float32"))))
        is_chw, is_float = choose("layout", layout, ("hwc", "chw")) == 1, wanted == "float32"
        width, height = self._size(size)
        shape = (*(pixel or (1,)), height, width) if is_chw else (height, width, *pixel)
        array: NDArray[Any] = numpy.empty(shape, wanted if is_float else own_dtype)
        self._fill_tensor((format, width, height, choose("fit", fit, _FITS), is_chw, is_float), array)
        return array

    def map_back(
        self, boxes: ArrayLike, *, size: tuple[int, int] | None, fit: Fit = "stretch"
    ) -> NDArray[numpy.float64]:
        """Maps boxes or points in the pixels of `to_array(size=size, fit=fit)` onto this frame, and clips them to it.

        The last axis is (x, y) or (left, top, right, bottom). The result has the same shape.
        """
        numpy = _native.numpy()
        values = numpy.asarray(boxes, float)
        if values.size and values.shape[-1:] not in ((2,), (4,)):
            raise ValueError(f"give points or boxes alone, as in found[:, :4], not an array of shape {values.shape}")
        tensor = "rgb", *self._size(size), choose("fit", fit, _FITS), False, False
        source, target = numpy.array(self._placement(tensor))
        points = (values.reshape(-1, 2) - target[:2]) * source[2:] / target[2:] + source[:2]
        mapped: NDArray[Any] = points.clip(0, (self.width, self.height)).reshape(values.shape)
        return mapped

    @property
    def yuv_info(self) -> dict[str, str] | None:
        """What the planes of an "nv12" or "i420" frame mean: its `matrix`, `range` and `chroma_location`."""
        yuv = self._yuv
        return {key: names[code] for (key, names), code in zip(YUV_INFO.items(), yuv, strict=True)} if yuv else None

    @classmethod
    def _from_image(
        cls, image: Any, format: str | None, timestamp_ns: int | None, yuv_info: Mapping[str, str] | None = None
    ) -> Self:
        name, width, height, data = image_bytes(_native.numpy(), image, format)
        check_size("a frame", width, height)
        yuv = tuple(choose(key, yuv_info.get(key), names) for key, names in YUV_INFO.items()) if yuv_info else None
        return cls._make(name, width, height, timestamp_ns, data, yuv)

    def _size(self, size: Any) -> tuple[int, int]:
        if size is None:
            return self.width, self.height
        if not hasattr(size, "__len__") or len(size) != 2:
            raise TypeError(f"size must be (width, height), not {size!r}")
        check_size("an array", *size)
        return size[0], size[1]

    def _planes(self, format: str = "rgba") -> Any:
        shapes = plane_shapes(format, self.width, self.height)
        if format in PACKED:
            return self._array(format, shapes[0], PACKED[format][0], 0)
        planes, offset = [], 0
        for shape in shapes:
            planes.append(self._array(format, shape, "uint8", offset))
            offset += planes[-1].size
        return tuple(planes)

    def __dlpack__(self, **options: Any) -> Any:
        pixels = self._planes()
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
        return f"<VideoFrame {self.surface_id} {self.width}x{self.height} {self.format} at {self.timestamp_ns} ns>"
