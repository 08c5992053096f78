"""The GPS node stamps its bags with the wall clock, not the monotonic one."""

import random
import time

from tatolab.stream import node, stream

CULPRIT = "gps"
CODE = "bad_timestamps"
HEAVY = False


@node(interval_ms=100)
class Gps:
    @node.output()
    def fix(self): ...

    def process(self, ctx):
        fix = {"lat": random.gauss(48.1, 1e-5), "lon": random.gauss(11.5, 1e-5)}
        ctx.outputs.write("fix", fix, time.time_ns())


@node
class Project:
    @node.input(delivery_profile="ordered")
    def fix(self): ...

    @node.output()
    def position(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("fix"):
            ctx.outputs.write("position", {"x": (bag["lon"] - 11.5) * 74e3, "y": (bag["lat"] - 48.1) * 111e3})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def field_rover(b):
    gps = b.add(Gps, name="gps")
    project = b.add(Project, name="project")
    publisher = b.add(Publisher, name="publisher")
    b.connect(gps.output("fix"), project.input("fix"))
    b.connect(project.output("position"), publisher.input("data"))
