"""A small live stream, copied into a project of its own. Each save changes the VERSION line."""

import time
from pathlib import Path

from tatolab.stream import Context, StreamBuilder, node, stream

VERSION = 0


@node(interval_ms=1)
class Source:
    def __init__(self, config: dict[str, bool]) -> None:
        if config.get("numpy"):
            import numpy  # noqa: F401

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        ctx.outputs.write("out", {"version": VERSION})


@node
class Sink:
    """Leaves the time of each version's first bag in a file."""

    def __init__(self) -> None:
        self.seen = -1

    @node.input(delivery_profile="lossless")
    def bags(self) -> None: ...

    def process(self, ctx: Context) -> None:
        if (bag := ctx.inputs.read("bags")) is not None and bag["version"] != self.seen:
            now, self.seen = time.monotonic_ns(), bag["version"]
            Path("arriving").write_text(str(now))
            Path("arriving").rename(f"arrived-{self.seen}")


@stream
def saved(b: StreamBuilder) -> None:
    b.connect(b.add(Source, name="source", config={"numpy": False}).output("out"), b.add(Sink).input("bags"))
