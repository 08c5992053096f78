"""Turns depth into points, and finds the nearest of them."""

from dataclasses import dataclass

import numpy as np

from tatolab.stream import Context, VideoFrame, node

# In metres: to the right, down and ahead.
POINT = np.dtype([("x", "<f4"), ("y", "<f4"), ("z", "<f4")])


@dataclass
class PointCloudConfig:
    focal_px: float = 280.0


@node(description="A point for each pixel of depth that has a reading")
class PointCloud:
    def __init__(self, config: PointCloudConfig) -> None:
        self.focal_px = config.focal_px

    @node.input(delivery_profile="ordered", capacity=32)
    def depth(self) -> None: ...

    @node.output(description="`points`, an array of records with `x`, `y` and `z`")
    def cloud(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (frame := ctx.inputs.read("depth", into=VideoFrame)) is None:
            return
        with frame.cpu("gray16") as millimetres:
            rows, columns = np.nonzero(millimetres)
            ahead = millimetres[rows, columns] / 1000
        points = ctx.new_array(len(ahead), POINT)  # in shared memory, so no reader copies it
        points["x"] = (columns - (frame.width - 1) / 2) * ahead / self.focal_px
        points["y"] = (rows - (frame.height - 1) / 2) * ahead / self.focal_px
        points["z"] = ahead
        ctx.outputs.write("cloud", {"points": points})


@node(description="The point of each cloud that is least far ahead")
class Obstacle:
    @node.input(delivery_profile="ordered", capacity=32)
    def cloud(self) -> None: ...

    @node.output(description="`x`, `y` and `z`, in metres")
    def nearest(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (bag := ctx.inputs.read("cloud")) and len(points := bag["points"]):
            nearest = points[points["z"].argmin()]
            ctx.outputs.write("nearest", {axis: nearest[axis] for axis in "xyz"})
