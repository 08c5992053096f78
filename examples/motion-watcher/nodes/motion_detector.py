"""Finds motion by comparing thumbnails of the picture, ten times a second."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tatolab.stream import Context, VideoFrame, log, node

REPORT_EVERY_NS = 100_000_000
SAMPLES_ACROSS = 320
CELL_SIZE = 4


@dataclass
class MotionConfig:
    min_difference: float = 12.0  # in levels of 255: how much a cell's colour has to change, above the noise
    min_changed: float = 0.002  # the share of cells that has to change
    quiet_seconds: float = 0.5  # how long the picture has to rest before the motion is over


def thumbnail(pixels: NDArray[np.uint8]) -> NDArray[np.float32]:
    """The mean colour of each cell of a coarse grid. The means smooth out sensor noise and compression."""
    step = max(1, max(pixels.shape[:2]) // SAMPLES_ACROSS)
    samples = pixels[::step, ::step, :3]
    size = min(CELL_SIZE, *samples.shape[:2])
    rows, columns = samples.shape[0] // size, samples.shape[1] // size
    cells = samples[: rows * size, : columns * size].astype(np.float32).reshape(rows, size, columns, size, 3)
    return np.asarray(cells.mean(axis=1).mean(axis=2))


@node(description="Reports how much of the picture is changing")
class MotionDetector:
    def __init__(self, config: MotionConfig) -> None:
        self.config = config
        self.previous: NDArray[np.float32] | None = None
        self.last_report = -1
        self.moving_until_ns = 0
        self.moving = False

    @node.input(delivery_profile="newest")
    def video(self) -> None: ...

    @node.output(description="changed (0 to 1), moving and timestamp_ns")
    def motion(self) -> None: ...

    def process(self, ctx: Context) -> None:
        frame = ctx.inputs.read("video", into=VideoFrame)
        if frame is None or frame.timestamp_ns // REPORT_EVERY_NS == self.last_report:
            return
        self.last_report = frame.timestamp_ns // REPORT_EVERY_NS

        changed = self.measure(frame)
        if changed >= self.config.min_changed:
            self.moving_until_ns = frame.timestamp_ns + round(self.config.quiet_seconds * 1e9)
        moving = frame.timestamp_ns <= self.moving_until_ns
        if moving != self.moving:
            log.info("motion started" if moving else "motion stopped", changed=changed)
        self.moving = moving
        ctx.outputs.write("motion", {"changed": changed, "moving": moving, "timestamp_ns": frame.timestamp_ns})

    def measure(self, frame: VideoFrame) -> float:
        """The share of the picture that differs from the frame measured before."""
        with frame.cpu() as pixels:
            current = thumbnail(pixels)
        previous, self.previous = self.previous, current
        if previous is None or previous.shape != current.shape:
            return 0.0
        difference = np.abs(current - previous).max(axis=2)
        noise = 4 * np.median(difference)  # most cells are at rest, so the typical one shows the noise
        return round(float((difference > noise + self.config.min_difference).mean()), 4)
