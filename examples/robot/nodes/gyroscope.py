"""A made-up gyroscope that swings to and fro. This is the place to read a real one."""

import math

from tatolab.stream import Context, node

SWING_NS = 2_000_000_000


@node(interval_ms=1, description="A made-up gyroscope, at 1 kHz")
class Gyroscope:
    @node.output(description="`yaw_rate`, in radians a second")
    def motion(self) -> None: ...

    def process(self, ctx: Context) -> None:
        now = ctx.time
        ctx.outputs.write("motion", {"yaw_rate": math.sin(math.tau * now / SWING_NS)}, now)
