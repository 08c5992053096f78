"""A route search fills one core at low priority by design, and the live path beside it keeps up."""

import os
import random
import time

import numpy as np

from tatolab.stream import VideoFrame, node, stream

CULPRIT = None
HEAVY = True


def crunch(seconds):
    """Stands for a model that needs this much CPU time."""
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        sum(range(2000))


@node(interval_ms=66)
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
class Detector:
    @node.input(delivery_profile="ordered")
    def video(self): ...

    @node.output()
    def found(self): ...

    def process(self, ctx):
        if frame := ctx.inputs.read("video", into=VideoFrame):
            time.sleep(0.01)
            ctx.outputs.write("found", {"column": int(frame.to_array("gray").mean(axis=0).argmax())})


@node
class Steering:
    @node.input(delivery_profile="ordered")
    def found(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("found"):
            self.last = bag


@node
class Search:
    @node.output()
    def route(self): ...

    def setup(self, ctx):
        os.nice(15)

    def process(self, ctx):
        crunch(0.2)
        ctx.outputs.write("route", {"cost": random.uniform(90, 110)})


@node
class Routes:
    @node.input(delivery_profile="ordered")
    def route(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("route"):
            self.last = bag


@stream
def spare_core_search(b):
    camera = b.add(Camera, name="camera")
    detector = b.add(Detector, name="detector")
    steering = b.add(Steering, name="steering")
    search = b.add(Search, name="search")
    routes = b.add(Routes, name="routes")
    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("found"), steering.input("found"))
    b.connect(search.output("route"), routes.input("route"))
