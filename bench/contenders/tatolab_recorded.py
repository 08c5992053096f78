"""Streams for `tatolab record` to record."""

import time

import numpy

from tatolab.stream import Context, StreamBuilder, TestPatternSource, node, stream

BAGS_A_SECOND = 100_000
# After a late tick it catches up over the next ones, as no sensor sends a second's readings at once.
MOST_A_TICK = 200
FRAMES_A_SECOND = 500


@node(interval_ms=1)
class Sensor:
    @node.output()
    def out(self) -> None: ...

    def start(self, ctx: Context) -> None:
        self.began, self.sent = time.monotonic(), 0

    def process(self, ctx: Context) -> None:
        due = min(int((time.monotonic() - self.began) * BAGS_A_SECOND), self.sent + MOST_A_TICK)
        for index in range(self.sent, due):
            ctx.outputs.write("out", {"index": index, "x": index * 0.37, "label": "reading"})
        self.sent = due


@node(interval_ms=1000 / FRAMES_A_SECOND)
class Noise:
    """One picture will do, as each frame is compressed alone."""

    @node.output()
    def out(self) -> None: ...

    def setup(self, ctx: Context) -> None:
        self.picture = numpy.random.default_rng(0).integers(0, 256, (720, 1280, 4), dtype=numpy.uint8)

    def process(self, ctx: Context) -> None:
        frame = ctx.new_frame(1280, 720)
        with frame.cpu() as pixels:
            pixels[:] = self.picture
        ctx.outputs.write("out", frame)


@stream
def bags(b: StreamBuilder) -> None:
    b.add(Sensor)


@stream
def pattern(b: StreamBuilder) -> None:
    b.add(TestPatternSource, config={"fps": FRAMES_A_SECOND, "pattern": "motion"})


@stream
def noise(b: StreamBuilder) -> None:
    b.add(Noise)
