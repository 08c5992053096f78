"""The wheel encoder stamps in microseconds, so the fusion node never finds a matching set."""

import random

import numpy as np

from tatolab.stream import TimeSync, node, stream

CULPRIT = "wheels"
CODE = "bad_timestamps"
HEAVY = False


@node(interval_ms=66)
class Camera:
    @node.output()
    def video(self): ...

    def process(self, ctx):
        image = np.random.randint(60, 90, (120, 160, 3), np.uint8)
        x = ctx.time // 50_000_000 % 130
        image[40:70, x : x + 30] = (220, 180, 120)
        ctx.outputs.write("video", ctx.frame_from(image))


@node
class Fusion:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.input(delivery_profile="ordered")
    def ticks(self): ...

    @node.output()
    def pose(self): ...

    def setup(self, ctx):
        self.sync = TimeSync(20_000_000)

    def process(self, ctx):
        for bags, stamps in self.sync.read(ctx, video=dict, ticks=dict):
            ctx.outputs.write("pose", {"speed": bags["ticks"]["speed"]}, stamps["video"])


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@node(interval_ms=20)
class Wheels:
    @node.output()
    def ticks(self): ...

    def process(self, ctx):
        ctx.outputs.write("ticks", {"speed": random.gauss(1, 0.1)}, ctx.time // 1000)


@stream
def visual_odometry(b):
    camera = b.add(Camera, name="camera")
    fusion = b.add(Fusion, name="fusion")
    publisher = b.add(Publisher, name="publisher")
    wheels = b.add(Wheels, name="wheels")
    b.connect(camera.output("video"), fusion.input("video"))
    b.connect(fusion.output("pose"), publisher.input("data"))
    b.connect(wheels.output("ticks"), fusion.input("ticks"))
