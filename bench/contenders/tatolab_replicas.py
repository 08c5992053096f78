"""A node that is bound by its CPU, between a sender and a receiver that checks the order. Both links are lossless."""

from bench.contenders.crunch_work import crunch
from bench.contenders.tatolab_pair import Receiver, Sender
from tatolab.stream import Context, StreamBuilder, node, stream


@node
class Cruncher:
    @node.input(delivery_profile="lossless")
    def messages(self) -> None: ...

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (message := ctx.inputs.read("messages")) is not None:
            ctx.outputs.write("out", message | {"value": crunch(message["i"])})


def build(b: StreamBuilder, replicas: int) -> None:
    cruncher = b.add(Cruncher, replicas=replicas)
    b.connect(b.add(Sender).output("out"), cruncher.input("messages"))
    b.connect(cruncher.output("out"), b.add(Receiver).input("messages"))


@stream
def one(b: StreamBuilder) -> None:
    build(b, replicas=1)


@stream
def two(b: StreamBuilder) -> None:
    build(b, replicas=2)
