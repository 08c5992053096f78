"""Both cameras are linked to the disparity node's left input, so its right one is unfed and no pair is made."""

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "disparity"
CODE = "input_unlinked"
HEAVY = False


@node(interval_ms=100)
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
class Disparity:
    @node.input(delivery_profile="ordered")
    def left(self): ...

    @node.input(delivery_profile="ordered")
    def right(self): ...

    @node.output()
    def depth(self): ...

    def setup(self, ctx):
        self.latest = {}

    def process(self, ctx):
        for side in ("left", "right"):
            if frame := ctx.inputs.read(side, into=VideoFrame):
                self.latest[side] = frame.to_array("gray", dtype="float32")
        if len(self.latest) == 2:
            ctx.outputs.write("depth", {"shift": float(np.abs(self.latest["left"] - self.latest["right"]).mean())})
            self.latest.clear()


@node
class Obstacles:
    @node.input(delivery_profile="ordered")
    def depth(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("depth"):
            self.last = bag


@stream
def stereo_rig(b):
    cam_a = b.add(Camera, name="cam_a")
    cam_b = b.add(Camera, name="cam_b")
    disparity = b.add(Disparity, name="disparity")
    obstacles = b.add(Obstacles, name="obstacles")
    b.connect(cam_a.output("video"), disparity.input("left"))
    b.connect(cam_b.output("video"), disparity.input("left"))
    b.connect(disparity.output("depth"), obstacles.input("depth"))
