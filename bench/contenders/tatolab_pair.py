"""Tatolab: ordinary nodes, a call of `process` for each message, with every counter on."""

import time
from pathlib import Path

from bench.work import QUEUE, Receiving, Sending, current_job
from tatolab.stream import Context, StreamBuilder, VideoFrame, node, stream


@node(interval_ms=current_job().interval_ms)
class Sender:
    def __init__(self) -> None:
        self.side = Sending()

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        side = self.side
        ctx.outputs.write("out", side.message())
        side.sent()
        if side.done:
            ctx.finish()


@node(interval_ms=current_job().interval_ms)
class PatientSender(Sender):
    """Sends nothing until its reader is there, since no source waits for a script."""

    def setup(self, ctx: Context) -> None:
        while not Path(self.side.job.folder, "subscribed").exists():
            time.sleep(0.01)


@node
class Receiver:
    def __init__(self) -> None:
        self.side = Receiving()

    @node.input(delivery_profile="lossless", capacity=QUEUE)
    def messages(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (message := ctx.inputs.read("messages")) is not None:
            self.side.received(message["i"], message["sent_ns"])


@node(interval_ms=current_job().interval_ms)
class Painter:
    """Paints a frame whether or not it then sends it, so that both ways start from equally cold caches."""

    def __init__(self, config: dict[str, int]) -> None:
        self.side = Sending()
        self.sends_frame = config["sends_frame"]
        self.width, self.height = config["height"] * 16 // 9, config["height"]

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        side = self.side
        frame = ctx.new_frame(self.width, self.height, timestamp_ns=side.index)
        with frame.cpu() as pixels:
            pixels.fill(side.index % 256)
        if self.sends_frame:
            ctx.outputs.write("out", frame, time.monotonic_ns())
        else:
            ctx.outputs.write("out", side.message())
        side.sent()
        if side.done:
            ctx.finish()


@node
class Viewer:
    def __init__(self, config: dict[str, bool]) -> None:
        import numpy  # noqa: F401 - or the first frame would import it, and a backlog build

        self.times_opening = config.get("times_opening", False)
        self.side = Receiving()

    @node.input(delivery_profile="lossless")
    def messages(self) -> None: ...

    def process(self, ctx: Context) -> None:
        frame, sent_ns = ctx.inputs.read_with_timestamp("messages", into=VideoFrame)
        if frame is None or sent_ns is None:
            return
        if not self.times_opening:
            self.side.received(frame.timestamp_ns, sent_ns)
        with frame.cpu() as pixels:
            if self.times_opening:
                self.side.received(frame.timestamp_ns, sent_ns)
            if pixels[-1, -1, -1] != frame.timestamp_ns % 256:
                raise RuntimeError(f"frame {frame.timestamp_ns} shows other pixels")


@stream
def bags(b: StreamBuilder) -> None:
    b.connect(b.add(Sender).output("out"), b.add(Receiver).input("messages"))


@stream
def ordered_bags(b: StreamBuilder) -> None:
    """The link that a script gets."""
    b.connect(
        b.add(Sender).output("out"), b.add(Receiver).input("messages"), delivery_profile="ordered", capacity=QUEUE
    )


@stream
def subscribed(b: StreamBuilder) -> None:
    b.add(PatientSender, name="sender")


@stream
def frames(b: StreamBuilder) -> None:
    b.connect(b.add(Painter, name="painter", config={"sends_frame": 1}).output("out"), b.add(Viewer).input("messages"))


@stream
def bags_after_painting(b: StreamBuilder) -> None:
    b.connect(
        b.add(Painter, name="painter", config={"sends_frame": 0}).output("out"), b.add(Receiver).input("messages")
    )
