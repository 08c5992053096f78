"""After 5 s the detector's model fails on every frame; it logs a warning and sends an empty list in its place."""

import logging
import random
import time

import numpy as np

from tatolab.stream import TestPatternSource, VideoFrame, node, stream

CULPRIT = "detector"
CODE = "logs_errors"
HEAVY = False


@node
class Resize:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            ctx.outputs.write("out", ctx.frame_from(frame.to_array(size=(128, 96))))


@node
class Detector:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def boxes(self): ...

    def setup(self, ctx):
        self.history, self.step = np.zeros(75), 0

    def infer(self, picture):
        time.sleep(0.015)
        self.history[self.step] = picture.mean()
        self.step += 1
        return [[random.randint(5, 20), 10, 60, 80]]

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            try:
                boxes = self.infer(frame.to_array())
            except Exception as error:
                logging.getLogger("ppe").warning("skipping frame: %r", error)
                boxes = []
            ctx.outputs.write("boxes", {"boxes": boxes})


@node
class Report:
    @node.input(delivery_profile="ordered")
    def boxes(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("boxes"):
            self.last = bag


@stream
def helmet_check(b):
    settings = {"width": 160, "height": 120, "fps": 15, "pattern": "motion"}
    camera = b.add(TestPatternSource, name="camera", config=settings)
    resize = b.add(Resize, name="resize")
    detector = b.add(Detector, name="detector")
    report = b.add(Report, name="report")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("out"), detector.input("video"))
    b.connect(detector.output("boxes"), report.input("boxes"))
