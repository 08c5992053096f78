"""The estimator puts its bags in an unbounded queue for a slow thread, so results get ever later."""

import queue
import threading
import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "estimator"
CODE = "falls_behind"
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
class Resize:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def small(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("small", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Estimator:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def pose(self): ...

    def start(self, ctx):
        self.jobs = queue.Queue()
        threading.Thread(target=self.work, args=(ctx,), daemon=True).start()

    def work(self, ctx):
        while True:
            image, stamp = self.jobs.get()
            time.sleep(0.15)
            ctx.outputs.write("pose", {"x": int(image.mean(axis=0).argmax())}, stamp)

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            self.jobs.put((frame.to_array("gray"), frame.timestamp_ns))


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def pose_coach(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    estimator = b.add(Estimator, name="estimator")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), estimator.input("video"))
    b.connect(estimator.output("pose"), publisher.input("data"))
