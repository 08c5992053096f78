"""A live stream with a model in its middle, copied into a project of its own. A save or `set` raises the version."""

import time
from pathlib import Path

from tatolab.stream import Context, StreamBuilder, node, stream

VERSION = 0


@node(interval_ms=1)
class Source:
    def __init__(self, config: dict[str, int]) -> None:
        self.version = VERSION + config["version"]

    def on_config(self, ctx: Context, config: dict[str, int]) -> None:
        self.version = VERSION + config["version"]

    @node.output()
    def out(self) -> None: ...

    def process(self, ctx: Context) -> None:
        ctx.outputs.write("out", {"version": self.version})


@node(setup_timeout_s=60)
class Model:
    def __init__(self, config: dict[str, int]) -> None:
        self.setup_s = config["setup_s"]

    @node.input(delivery_profile="lossless")
    def bags(self) -> None: ...

    @node.output()
    def out(self) -> None: ...

    def setup(self, ctx: Context) -> None:
        time.sleep(self.setup_s)

    def process(self, ctx: Context) -> None:
        if (bag := ctx.inputs.read("bags")) is not None:
            ctx.outputs.write("out", bag)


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
def tuned(b: StreamBuilder) -> None:
    model = b.add(Model, config={"setup_s": 0})
    b.connect(b.add(Source, config={"version": 0}).output("out"), model.input("bags"))
    b.connect(model.output("out"), b.add(Sink).input("bags"))
