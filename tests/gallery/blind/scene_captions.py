"""The captioner takes 7 s and 120 MB to load its model, and then keeps up with steady memory."""

import time

import numpy as np

from tatolab.stream import TestPatternSource, VideoFrame, log, node, stream

CULPRIT = None
HEAVY = False


@node(setup_timeout_s=60)
class Captioner:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def caption(self): ...

    def setup(self, ctx):
        self.layers = []
        for _ in range(14):
            time.sleep(0.5)
            self.layers.append(np.ones(2_200_000, "f4"))
        log.info("model loaded")

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.08)
            ctx.outputs.write("caption", {"text": "a white shape", "light": float(frame.to_array("gray").mean())})


@node
class Reader:
    @node.input(delivery_profile="ordered")
    def caption(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("caption"):
            self.last = bag


@stream
def scene_captions(b):
    settings = {"width": 160, "height": 120, "fps": 5, "pattern": "motion"}
    camera = b.add(TestPatternSource, name="camera", config=settings)
    captioner = b.add(Captioner, name="captioner")
    reader = b.add(Reader, name="reader")
    b.connect(camera.output("video"), captioner.input("video"))
    b.connect(captioner.output("caption"), reader.input("caption"))
