"""The planner and the gripper each wait for the other's bag, and nothing sends the first."""

import time

from tatolab.stream import node, stream

CULPRIT = ""
CODE = "deadlock"
HEAVY = False


@node
class Planner:
    @node.input(delivery_profile="ordered")
    def done(self): ...

    @node.output()
    def goal(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("done"):
            ctx.outputs.write("goal", {"slot": bag["slot"] + 1})


@node
class Gripper:
    @node.input(delivery_profile="lossless")
    def goal(self): ...

    @node.output()
    def done(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("goal"):
            time.sleep(0.2)
            ctx.outputs.write("done", bag)


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def pick_and_place(b):
    planner = b.add(Planner, name="planner")
    gripper = b.add(Gripper, name="gripper")
    publisher = b.add(Publisher, name="publisher")
    b.connect(planner.output("goal"), gripper.input("goal"))
    b.connect(gripper.output("done"), planner.input("done"))
    b.connect(gripper.output("done"), publisher.input("data"))
