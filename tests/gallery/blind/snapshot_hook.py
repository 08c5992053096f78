"""The snapshot node opens a pipe for each picture and closes only one end, so its descriptors pile up."""

import os
import time
import zlib

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "snapshots"
CODE = "leak"
HEAVY = False


@node(interval_ms=50)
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
class Snapshots:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def saved(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            reader, writer = os.pipe()
            os.write(writer, frame.to_array("gray", size=(32, 24)).tobytes())
            os.close(writer)
            ctx.outputs.write("saved", {"thumbnail": zlib.compress(os.read(reader, 4096))})


@node
class Detector:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.01)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@node
class Webhook:
    @node.input(delivery_profile="ordered")
    def event(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("event"):
            self.last = bag


@stream
def snapshot_hook(b):
    camera = b.add(Camera, name="camera")
    snapshots = b.add(Snapshots, name="snapshots")
    detector = b.add(Detector, name="detector")
    webhook = b.add(Webhook, name="webhook")
    b.connect(camera.output("video"), snapshots.input("video"))
    b.connect(camera.output("video"), detector.input("video"))
    b.connect(snapshots.output("saved"), webhook.input("event"))
    b.connect(detector.output("found"), webhook.input("event"))
