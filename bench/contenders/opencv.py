"""OpenCV on one thread: `python -m bench.contenders.opencv rgb|scaled|letterbox convert-first|resize-first`.

The usual way is to convert first. Resizing the planes first is less work, and leaves colour at half the resolution.
Only the result is a new array: those in between are reused.
"""

import sys

import cv2  # type: ignore[import-not-found, unused-ignore]
import numpy

from bench.contenders.convert_work import BAR, HEIGHT, SMALL_HEIGHT, SMALL_WIDTH, WIDTH, Array, measure, planes


def new_i420(width: int, height: int) -> tuple[Array, list[Array]]:
    """The one array that OpenCV takes, and views of its planes."""
    image = numpy.empty((height * 3 // 2, width), numpy.uint8)
    return image, [image[:height], *image[height:].reshape(2, height // 2, width // 2)]


class Converter:
    def __init__(self, resizes_first: bool) -> None:
        self.resizes_first = resizes_first
        self.image, self.planes = new_i420(WIDTH, HEIGHT)
        self.small_image, self.small_planes = new_i420(SMALL_WIDTH, SMALL_HEIGHT)
        self.full_rgb = numpy.empty((HEIGHT, WIDTH, 3), numpy.uint8)
        self.small_rgb = numpy.empty((SMALL_HEIGHT, SMALL_WIDTH, 3), numpy.uint8)
        self.channels = list(numpy.empty((3, SMALL_HEIGHT, SMALL_WIDTH), numpy.uint8))
        for target, plane in zip(self.planes, planes(), strict=True):
            target[:] = plane

    def rgb(self, out: Array | None = None) -> Array:
        return numpy.asarray(cv2.cvtColor(self.image, cv2.COLOR_YUV2RGB_I420, out))

    def scaled(self, out: Array | None = None) -> Array:
        if not self.resizes_first:
            size = SMALL_WIDTH, SMALL_HEIGHT
            return numpy.asarray(cv2.resize(self.rgb(self.full_rgb), size, out, interpolation=cv2.INTER_AREA))
        for plane, small in zip(self.planes, self.small_planes, strict=True):
            cv2.resize(plane, small.shape[::-1], small, interpolation=cv2.INTER_AREA)
        return numpy.asarray(cv2.cvtColor(self.small_image, cv2.COLOR_YUV2RGB_I420, out))

    def letterbox(self) -> Array:
        """Quicker than `copyMakeBorder` and `dnn.blobFromImage`, which convert the bars too."""
        tensor = numpy.empty((3, SMALL_WIDTH, SMALL_WIDTH), numpy.float32)
        tensor[:, :BAR] = tensor[:, -BAR:] = 0
        for channel, target in zip(cv2.split(self.scaled(self.small_rgb), self.channels), tensor, strict=True):
            numpy.multiply(channel, numpy.float32(1 / 255), out=target[BAR:-BAR])
        return tensor


if __name__ == "__main__":
    cv2.setNumThreads(1)
    task, order = sys.argv[1:]
    measure(task, getattr(Converter(resizes_first=order == "resize-first"), task))
