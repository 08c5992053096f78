"""Tatolab's side of the `convert` rows: `to_array` in an ordinary node. The command sets the task."""

from functools import partial
from typing import Any

from bench.contenders.convert_work import HEIGHT, SMALL_HEIGHT, SMALL_WIDTH, WIDTH, measure, planes
from tatolab.stream import Context, StreamBuilder, node, stream

OPTIONS: dict[str, dict[str, Any]] = {
    "rgb": {},
    "scaled": {"size": (SMALL_WIDTH, SMALL_HEIGHT)},
    "letterbox": {"size": (SMALL_WIDTH, SMALL_WIDTH), "fit": "letterbox", "layout": "chw", "dtype": "float32"},
}


@node(interval_ms=0)
class Converter:
    def __init__(self, config: dict[str, str]) -> None:
        self.task = config["task"]

    def process(self, ctx: Context) -> None:
        ctx.finish()  # first, so that a failed check is not tried again
        frame = ctx.new_frame(WIDTH, HEIGHT, format="i420")
        with frame.cpu("i420") as targets:
            for target, plane in zip(targets, planes(), strict=True):
                target[:] = plane
        measure(self.task, partial(frame.to_array, "rgb", **OPTIONS[self.task]))


@stream
def convert(b: StreamBuilder) -> None:
    b.add(Converter, name="converter", config={"task": "rgb"})
