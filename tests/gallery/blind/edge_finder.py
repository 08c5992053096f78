"""The edge node loops over pixels in Python, fills a core and loses most of its ordered frames."""

import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "edges"
CODE = "slow_reader"
HEAVY = True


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
class Edges:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def edges(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            gray = frame.to_array("gray", size=(640, 480))
            out = np.zeros_like(gray)
            for y in range(1, 480):
                for x in range(1, 640):
                    out[y, x] = max(abs(int(gray[y, x]) - int(gray[y, x - 1])), gray[y, x] // 2)
            ctx.outputs.write("edges", ctx.frame_from(out))


@node
class Detector:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            columns = frame.to_array("gray").mean(axis=0)
            time.sleep(0.01)
            ctx.outputs.write("found", {"x": int(columns.argmax()), "score": float(columns.max() / 255)})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def edge_finder(b):
    camera = b.add(Camera, name="camera")
    edges = b.add(Edges, name="edges")
    detector = b.add(Detector, name="detector")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), edges.input("video"))
    b.connect(edges.output("edges"), detector.input("video"))
    b.connect(detector.output("found"), publisher.input("data"))
