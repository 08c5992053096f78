"""The classifier catches its own shape error on every frame, logs it, and never sends a result."""

import numpy as np

from tatolab.stream import VideoFrame, log, node, stream

CULPRIT = "classifier"
CODE = "logs_errors"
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
class Classifier:
    @node.input(delivery_profile="newest")
    def video(self): ...

    @node.output()
    def label(self): ...

    def setup(self, ctx):
        self.weights = np.random.rand(32 * 32, 4)

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            try:
                scores = frame.to_array(size=(32, 32), dtype="float32").ravel() @ self.weights
                ctx.outputs.write("label", {"label": int(scores.argmax())})
            except Exception as error:
                log.warn("skipping frame", reason=str(error))


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def bottle_line(b):
    camera = b.add(Camera, name="camera")
    resize = b.add(Resize, name="resize")
    classifier = b.add(Classifier, name="classifier")
    publisher = b.add(Publisher, name="publisher")
    b.connect(camera.output("video"), resize.input("video"))
    b.connect(resize.output("small"), classifier.input("video"))
    b.connect(classifier.output("label"), publisher.input("data"))
