"""A made-up depth camera, which sees a box move to and fro before a wall. This is the place to read a real one."""

import math

import numpy as np

from tatolab.stream import Context, node

WIDTH, HEIGHT = 320, 240
WALL_MM = 3000
SWING_NS = 4_000_000_000


@node(interval_ms=66, description="A made-up depth camera, at 15 frames a second")
class DepthCamera:
    @node.output(description="`gray16` frames, in millimetres, with 0 where there is no reading")
    def depth(self) -> None: ...

    def process(self, ctx: Context) -> None:
        now = ctx.time
        millimetres = np.full((HEIGHT, WIDTH), WALL_MM, np.uint16)
        millimetres[80:160, 120:200] = 1500 + 1000 * math.sin(math.tau * now / SWING_NS)
        millimetres[80:160, 112:120] = 0  # the box's shadow
        ctx.outputs.write("depth", ctx.frame_from(millimetres, timestamp_ns=now))
