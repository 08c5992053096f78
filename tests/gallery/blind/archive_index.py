"""An offline job reads as fast as its lossless link allows, so a full queue and a waiting writer are by design."""

import time

import numpy as np

from tatolab.stream import node, stream

CULPRIT = None
HEAVY = False


@node
class Archive:
    """Reads the stored documents, as fast as they are taken."""

    @node.output()
    def document(self): ...

    row = 0

    def process(self, ctx):
        self.row += 1
        ctx.outputs.write("document", {"row": self.row, "text": f"document {self.row}"})
        if self.row == 100_000:
            ctx.finish()


@node
class Embedder:
    @node.input(delivery_profile="lossless", capacity=4)
    def document(self): ...

    @node.output()
    def vector(self): ...

    def process(self, ctx):
        if bag := ctx.inputs.read("document"):
            time.sleep(0.03)
            ctx.outputs.write("vector", {"row": bag["row"], "vector": np.random.rand(16)})


@node
class Publisher:
    @node.input(delivery_profile="ordered")
    def data(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("data"):
            self.latest = bag


@stream
def archive_index(b):
    archive = b.add(Archive, name="archive")
    embedder = b.add(Embedder, name="embedder")
    publisher = b.add(Publisher, name="publisher")
    b.connect(archive.output("document"), embedder.input("document"))
    b.connect(embedder.output("vector"), publisher.input("data"))
