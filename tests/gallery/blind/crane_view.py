"""The grabber's thread reopens its session every 60 frames, so the video stops for 2 s in every 5."""

import threading
import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = "grabber"
CODE = "node_stalls"
HEAVY = False


@node(execution="manual")
class Grabber:
    @node.output()
    def video(self): ...

    def start(self, ctx):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, args=(ctx,), daemon=True)
        self.thread.start()

    def stop(self, ctx):
        self.done.set()
        self.thread.join(1)

    def run(self, ctx):
        while not self.done.is_set():
            for index in range(60):
                if self.done.wait(0.05):
                    return
                picture = np.random.randint(60, 100, (120, 160, 3), dtype="u1")
                picture[:, index * 2 : index * 2 + 12] = 220
                ctx.outputs.write("video", ctx.frame_from(picture))
            self.done.wait(2)  # open the next session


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
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.01)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@node
class Cab:
    @node.input(delivery_profile="ordered")
    def found(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            self.last = bag


@stream
def crane_view(b):
    grabber = b.add(Grabber, name="grabber")
    resize = b.add(Resize, name="resize")
    detector = b.add(Detector, name="detector")
    cab = b.add(Cab, name="cab")
    b.connect(grabber.output("video"), resize.input("video"))
    b.connect(resize.output("out"), detector.input("video"))
    b.connect(detector.output("found"), cab.input("found"))
