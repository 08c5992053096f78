"""Nothing burns, so the mask is rightly all black and the list of regions is empty."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
HEAVY = False


@node(interval_ms=66)
class Camera:
    @node.output()
    def video(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        picture = np.random.randint(70, 90, (120, 160, 3), dtype="u1")
        left = self.count * 3 % 130
        picture[40:80, left : left + 30] = (210, 170, 60)
        ctx.outputs.write("video", ctx.frame_from(picture))


@node
class Segmenter:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def mask(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            picture = frame.to_array()
            hot = (picture[..., 0] > 240) & (picture[..., 2] < 40)
            ctx.outputs.write("mask", ctx.frame_from(hot.astype("u1") * 255))


@node
class Regions:
    @node.input(delivery_profile="ordered")
    def mask(self): ...

    @node.output()
    def regions(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("mask", into=VideoFrame):
            rows = np.flatnonzero(frame.to_array("gray").any(axis=1))
            ctx.outputs.write("regions", {"rows": rows.tolist(), "area": len(rows)})


@node
class Panel:
    @node.input(delivery_profile="ordered")
    def regions(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("regions"):
            self.last = bag


@stream
def flame_mask(b):
    camera = b.add(Camera, name="camera")
    segmenter = b.add(Segmenter, name="segmenter")
    regions = b.add(Regions, name="regions")
    panel = b.add(Panel, name="panel")
    b.connect(camera.output("video"), segmenter.input("video"))
    b.connect(segmenter.output("mask"), regions.input("mask"))
    b.connect(regions.output("regions"), panel.input("regions"))
