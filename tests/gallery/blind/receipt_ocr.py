"""Two overlapping OCR calls serve 14 of the 20 pages a second, so a deep queue grows and results get later."""

import asyncio
import random

import numpy as np

from tatolab.stream import node, stream

CULPRIT = "ocr"
CODE = "slow_reader"
HEAVY = False


@node(interval_ms=50)
class Scanner:
    @node.output()
    def page(self): ...

    count = 0

    def process(self, ctx):
        self.count += 1
        ctx.outputs.write("page", {"page": self.count, "ink": np.random.rand(64)})


@node
class Deskew:
    @node.input(delivery_profile="ordered")
    def page(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("page"):
            ctx.outputs.write("out", {**bag, "angle": float(bag["ink"].std())})


@node(concurrency=2)
class Ocr:
    @node.input(delivery_profile="ordered", capacity=4096)
    def page(self): ...

    @node.output()
    def text(self): ...

    async def process(self, ctx):
        if bag := ctx.inputs.read("page"):
            await asyncio.sleep(random.uniform(0.12, 0.16))
            ctx.outputs.write("text", {"page": bag["page"], "total": random.randint(100, 9000)})


@node
class Ledger:
    @node.input(delivery_profile="ordered")
    def text(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("text"):
            self.last = bag


@stream
def receipt_ocr(b):
    scanner = b.add(Scanner, name="scanner")
    deskew = b.add(Deskew, name="deskew")
    ocr = b.add(Ocr, name="ocr")
    ledger = b.add(Ledger, name="ledger")
    b.connect(scanner.output("page"), deskew.input("page"))
    b.connect(deskew.output("out"), ocr.input("page"))
    b.connect(ocr.output("text"), ledger.input("text"))
