"""Draws a box round whatever moves, and says when a visit begins and ends."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tatolab.stream import Context, VideoFrame, log, node

LOOK_EVERY_NS = 100_000_000
CELLS_ACROSS = 80
SAMPLES_A_SIDE = 4
RED = (255, 0, 0, 255)


@dataclass
class VisitorConfig:
    min_difference: float = 15.0  # in levels of 255: how much a cell has to change, beyond the picture as a whole
    min_cells: int = 6  # how many have to change, in a grid 80 cells across
    quiet_seconds: float = 5.0  # how long the picture has to rest before a visit is over


@node(interval_ms=1000, description="Marks what moves, and reports visits")
class VisitorDetector:
    def __init__(self, config: VisitorConfig) -> None:
        self.config = config
        self.cells: NDArray[np.float32] | None = None
        self.looked_ns = 0
        self.moved_ns = 0
        self.last_frame_came_ns = 0
        self.box: tuple[slice, slice] | None = None  # rows and columns, while a visit lasts

    @node.input(delivery_profile="ordered")
    def video(self) -> None: ...

    @node.output(description="Every frame; during a visit, with a red box round the latest motion")
    def marked_video(self) -> None: ...

    @node.output(description="`on`: whether a visit is going on, ten times a second")
    def visit(self) -> None: ...

    def process(self, ctx: Context) -> None:
        frame = ctx.inputs.read("video", into=VideoFrame)
        if frame is None:
            # A visitor who unplugs the camera still ends the clip, and so rings the chime.
            if self.box and ctx.time - self.last_frame_came_ns > self.config.quiet_seconds * 1e9:
                log.warn("the picture stopped during a visit")
                self.box = None
                ctx.outputs.write("visit", {"on": False}, self.looked_ns + LOOK_EVERY_NS)
            return
        self.last_frame_came_ns = ctx.time
        if abs(frame.timestamp_ns - self.looked_ns) >= LOOK_EVERY_NS:
            self.looked_ns = frame.timestamp_ns
            self.follow_visit(ctx, frame)
        if self.box:
            frame = ctx.copy_frame(frame)  # other nodes may be reading the original
            with frame.cpu() as pixels:
                inside, line = pixels[self.box], max(2, frame.width // 320)
                inside[:line] = inside[-line:] = inside[:, :line] = inside[:, -line:] = RED
        ctx.outputs.write("marked_video", frame)

    def follow_visit(self, ctx: Context, frame: VideoFrame) -> None:
        was_on = self.box is not None
        if box := self.find_motion(frame):
            self.box, self.moved_ns = box, frame.timestamp_ns
        elif frame.timestamp_ns - self.moved_ns > self.config.quiet_seconds * 1e9:
            self.box = None
        if was_on != (self.box is not None):
            log.info("visit over" if was_on else "someone is here")
        # Sent at every look, so that neither this node's restart nor the recorder's leaves the two at odds. It is
        # stamped like the frame, so the clip lines up with it.
        ctx.outputs.write("visit", {"on": self.box is not None})

    def find_motion(self, frame: VideoFrame) -> tuple[slice, slice] | None:
        """The part of the picture that has changed since the last look."""
        step = max(1, frame.width // (CELLS_ACROSS * SAMPLES_A_SIDE))
        side = step * SAMPLES_A_SIDE
        rows, columns = frame.height // side, frame.width // side
        with frame.cpu() as pixels:
            samples = pixels[: rows * side : step, : columns * side : step, :3].astype(np.float32)
        cells = samples.reshape(rows, SAMPLES_A_SIDE, columns, SAMPLES_A_SIDE, 3).mean(axis=1).mean(axis=2)
        before, self.cells = self.cells, cells
        if before is None or before.shape != cells.shape or not cells.size:
            return None

        change = cells - before
        change -= np.median(change, axis=(0, 1))  # a cloud, or the camera's exposure, changes every cell
        ys, xs = np.nonzero(np.abs(change).max(axis=2) > self.config.min_difference)
        if len(ys) < max(1, self.config.min_cells):
            return None
        return slice(ys.min() * side, (ys.max() + 1) * side), slice(xs.min() * side, (xs.max() + 1) * side)
