"""Pixel formats as numpy sees them."""

from __future__ import annotations

from operator import index

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

    from numpy.typing import NDArray

    PackedFormat = Literal["rgba", "rgb", "bgr", "gray", "gray16", "float32"]
    YuvFormat = Literal["nv12", "i420"]
    Format = PackedFormat | YuvFormat

# Each has its dtype, and the shape of one pixel. Where two are alike, an array is taken for the first.
PACKED: dict[str, tuple[str, tuple[int, ...]]] = {
    "rgba": ("uint8", (4,)),
    "rgb": ("uint8", (3,)),
    "bgr": ("uint8", (3,)),
    "gray": ("uint8", ()),
    "gray16": ("uint16", ()),
    "float32": ("float32", ()),
}
FORMATS = (*PACKED, "nv12", "i420")
# The last members of `struct tl_layout`, each with the names of its values.
YUV_INFO = {"matrix": ("bt601", "bt709", "bt2020"), "range": ("limited", "full"), "chroma_location": ("left", "center")}
MAX_PIXELS = 8192 * 8192


def choose(name: str, given: object, choices: tuple[str, ...]) -> int:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {given!r}")
    return choices.index(given)


def check_size(what: str, width: int, height: int) -> None:
    if index(width) < 1 or index(height) < 1 or index(width) * index(height) > MAX_PIXELS:
        raise ValueError(
            f"cannot make {what} of {width}x{height}: one is at least 1x1 and at most 256 MiB as RGBA, as 8192x8192 is"
        )


def plane_shapes(format: str, width: int, height: int) -> list[tuple[int, ...]]:
    if format in PACKED:
        return [(height, width, *PACKED[format][1])]
    half = (height + 1) // 2, (width + 1) // 2
    return [(height, width), (*half, 2)] if format == "nv12" else [(height, width), half, half]


def _describe(array: NDArray[Any]) -> str:
    return f"{array.dtype} of shape {array.shape}"


def _yuv_bytes(numpy: Any, image: Any, format: str) -> tuple[int, int, NDArray[Any]]:
    planes = [numpy.asarray(plane) for plane in (image if isinstance(image, (tuple, list)) else [image])]
    if planes and planes[0].ndim == 2 and all(plane.dtype == "uint8" for plane in planes):
        height, width = planes[0].shape
        if [plane.shape for plane in planes] == plane_shapes(format, width, height):
            return width, height, numpy.concatenate([plane.ravel() for plane in planes])
        if len(planes) == 1 and height % 3 == 0 and width % 2 == 0:
            return width, height // 3 * 2, numpy.ascontiguousarray(planes[0])
    raise ValueError(
        f"a {format} image is the uint8 planes that cpu({format!r}) gives, or one array of shape "
        f"(height * 3 // 2, width) as OpenCV has it, not {', '.join(map(_describe, planes)) or 'nothing'}"
    )


def image_bytes(numpy: Any, image: Any, format: str | None) -> tuple[str, int, int, NDArray[Any]]:
    """The format, width and height of an image, and an array that holds its bytes in order."""
    if format is not None and FORMATS[choose("format", format, FORMATS)] not in PACKED:
        return format, *_yuv_bytes(numpy, image, format)
    array = numpy.asarray(image)
    found = array.dtype.name, () if array.shape[2:] == (1,) else array.shape[2:]
    name = next((each for each, kind in PACKED.items() if kind == found and format in (None, each)), None)
    if name and array.ndim >= 2:
        return name, array.shape[1], array.shape[0], numpy.ascontiguousarray(array, found[0])
    if format:
        dtype, pixel = PACKED[format]
        wanted = f"a {format} image is {dtype} of shape ({', '.join(map(str, ('height', 'width', *pixel)))})"
    else:
        wanted = (
            "an image is a uint8 array of shape (height, width), (height, width, 3) or (height, width, 4), or a "
            "uint16 or float32 one of shape (height, width)"
        )
    raise ValueError(f"{wanted}, not {_describe(array)}")
