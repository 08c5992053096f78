"""The join uses one reading of the faster sensor for each frame, and leaves the rest unmatched by design."""

import random

import numpy as np

from tatolab.stream import TimeSync, VideoFrame, node, stream

CULPRIT = None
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
class Join:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.input(delivery_profile="ordered", capacity=64)
    def imu(self): ...

    @node.output()
    def joined(self): ...

    def setup(self, ctx):
        self.sync = TimeSync(20_000_000)

    def process(self, ctx):
        for bags, stamps in self.sync.read(ctx, video=VideoFrame, imu=dict):
            ctx.outputs.write("joined", bags, stamps["video"])


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@node(interval_ms=20)
class Imu:
    @node.output()
    def imu(self): ...

    def process(self, ctx):
        ctx.outputs.write("imu", {"gyro": random.gauss(0, 0.1), "accel": random.gauss(9.81, 0.05)})


@stream
def inertial_camera(b):
    camera = b.add(Camera, name="camera")
    join = b.add(Join, name="join")
    publisher = b.add(Publisher, name="publisher")
    imu = b.add(Imu, name="imu")
    b.connect(camera.output("video"), join.input("video"))
    b.connect(join.output("joined"), publisher.input("data"))
    b.connect(imu.output("imu"), join.input("imu"))
