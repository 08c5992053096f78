"""Tatolab's side of the `array` row."""

from bench.contenders.array_work import ARRAYS_IN_FLIGHT, DTYPE, LARGE_BYTES, SMALL_BYTES, check, fill
from bench.work import Receiving, Sending, current_job
from tatolab.stream import Context, StreamBuilder, node, stream

ITEM_BYTES = DTYPE().itemsize


@node(interval_ms=current_job().interval_ms)
class Sender:
    """With `cold`, it first fills a large array that it does not send, which leaves the caches as a sent one does."""

    def __init__(self, config: dict[str, int]) -> None:
        self.side = Sending()
        self.length, self.is_cold = config["bytes"] // ITEM_BYTES, config["cold"]

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        side = self.side
        array = ctx.new_array(self.length, DTYPE)
        if self.is_cold:
            fill(ctx.new_array(LARGE_BYTES // ITEM_BYTES, DTYPE), side.index)
        fill(array, side.index)
        ctx.outputs.write("out", {"array": array})
        side.sent()
        if side.done:
            ctx.finish()


@node
class Receiver:
    def __init__(self, config: dict[str, int]) -> None:
        self.side, self.size = Receiving(), config["bytes"]

    @node.input(delivery_profile="lossless", capacity=ARRAYS_IN_FLIGHT)
    def arrays(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (bag := ctx.inputs.read("arrays")) is not None:
            check(self.side, bag["array"], self.size)


def link(b: StreamBuilder, size: int, cold: int = 0) -> None:
    sender, receiver = b.add(Sender, config={"bytes": size, "cold": cold}), b.add(Receiver, config={"bytes": size})
    b.connect(sender.output("out"), receiver.input("arrays"))


@stream
def large(b: StreamBuilder) -> None:
    link(b, LARGE_BYTES)


@stream
def small(b: StreamBuilder) -> None:
    link(b, SMALL_BYTES)


@stream
def small_after_filling(b: StreamBuilder) -> None:
    link(b, SMALL_BYTES, cold=1)
