"""A stream that sends enough small bags to wrap its ring many times, and then has nothing to do for an hour."""

from pathlib import Path

from tatolab.stream import Context, StreamBuilder, node, stream

BAGS = 100_000


@node(interval_ms=3_600_000)
class Source:
    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        for index in range(BAGS):
            ctx.outputs.write("out", {"i": index, "value": 0.25})


@node
class Sink:
    def __init__(self) -> None:
        self.count = 0

    @node.input(delivery_profile="lossless")
    def bags(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (bag := ctx.inputs.read("bags")) is None:
            return
        if bag["i"] != self.count:
            raise RuntimeError(f"bag {bag['i']} came in place of {self.count}")
        self.count += 1
        if self.count == BAGS:
            Path("arrived-0").touch()


@stream
def idle(b: StreamBuilder) -> None:
    b.connect(b.add(Source).output("out"), b.add(Sink).input("bags"))
