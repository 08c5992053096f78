"""The uploader retries oversized tiles through its own input without end, so its queue grows and all is late."""

import time

from tatolab.stream import node, stream

CULPRIT = "uploader"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=100)
class Survey:
    @node.output()
    def tile(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("tile", {"id": self.count, "kilobytes": 900 if self.count % 4 == 0 else 60})


@node
class Uploader:
    @node.input(delivery_profile="ordered", capacity=32)
    def tile(self): ...

    @node.output()
    def retry(self): ...

    @node.output()
    def done(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("tile"):
            time.sleep(0.04)
            if bag["kilobytes"] > 512:
                ctx.outputs.write("retry", {**bag, "attempt": bag.get("attempt", 0) + 1})
            else:
                ctx.outputs.write("done", {"id": bag["id"]})


@node
class Mosaic:
    @node.input(delivery_profile="ordered")
    def done(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("done"):
            self.last = bag


@stream
def map_uploads(b):
    survey = b.add(Survey, name="survey")
    uploader = b.add(Uploader, name="uploader")
    mosaic = b.add(Mosaic, name="mosaic")
    b.connect(survey.output("tile"), uploader.input("tile"))
    b.connect(uploader.output("retry"), uploader.input("tile"))
    b.connect(uploader.output("done"), mosaic.input("done"))
