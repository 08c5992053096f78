"""No one has pressed the stop button, so its link carries nothing while the arm's commands flow."""

import threading

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node(execution="manual")
class Button:
    @node.output()
    def pressed(self): ...

    def start(self, ctx):
        self.done = threading.Event()
        self.thread = threading.Thread(target=self.run, args=(ctx,), daemon=True)
        self.thread.start()

    def stop(self, ctx):
        self.done.set()
        self.thread.join(1)

    def run(self, ctx):
        self.line_low = False
        while not self.done.wait(0.02):
            if self.line_low:
                ctx.outputs.write("pressed", {"pressed": True})


@node(interval_ms=40)
class Teach:
    @node.output()
    def goal(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("goal", {"joints": np.sin(self.count / 50 + np.arange(6))})


@node
class Guard:
    @node.input(delivery_profile="ordered")
    def goal(self): ...

    @node.input(delivery_profile="lossless")
    def pressed(self): ...

    @node.output()
    def command(self): ...

    halted = False

    def process(self, ctx):
        if ctx.inputs.read("pressed"):
            self.halted = True
        if bag := ctx.inputs.read("goal"):
            ctx.outputs.write("command", {**bag, "halted": self.halted})


@node
class Arm:
    @node.input(delivery_profile="ordered")
    def command(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("command"):
            self.last = bag


@stream
def cobot_stop(b):
    button = b.add(Button, name="button")
    teach = b.add(Teach, name="teach")
    guard = b.add(Guard, name="guard")
    arm = b.add(Arm, name="arm")
    b.connect(button.output("pressed"), guard.input("pressed"))
    b.connect(teach.output("goal"), guard.input("goal"))
    b.connect(guard.output("command"), arm.input("command"))
