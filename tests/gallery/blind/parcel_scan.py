"""The barcode node's native call reads a null pointer every few seconds, and its process dies."""

import ctypes
import resource

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "barcode"
CODE = "node_failed"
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
class Barcode:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def code(self): ...

    def setup(self, ctx):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        self.result, self.count = ctypes.create_string_buffer(b"4006381333931"), 0

    def process(self, ctx):
        if ctx.inputs.read("video", into=VideoFrame):
            self.count += 1
            address = ctypes.addressof(self.result) if self.count % 50 else 0
            ctx.outputs.write("code", {"code": ctypes.string_at(address).decode()})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def parcel_scan(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    barcode = b.add(Barcode, name="barcode")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), barcode.input("video"))
    b.connect(barcode.output("code"), publisher.input("data"))
