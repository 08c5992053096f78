"""A source of numbered bags on one machine, and a reader on another that checks each of them."""

import contextlib
import os
from functools import partial
from pathlib import Path
from types import SimpleNamespace

from .desk import answer_in_time, is_asleep, parse, status_of, wait_for

NODES = '''
import json, random

def filling(index, size):
    return random.Random(index).randbytes(size)

def is_exact(bag, seed):
    frame = VideoFrame.from_bag(bag)
    with frame.cpu() as pixels:
        return pixels.tobytes() == filling(seed, 4 * frame.width * frame.height)

@node(interval_ms=10)
class Numbered:
    """Sends while there is a file `go`, and the bags that have a file `go-N`.

    Otherwise it leaves the number of its next bag in `held`. The file `begun` has a byte for each bag.
    """

    def __init__(self, config):
        self.config, self.index, self.begun = config, 0, open("begun", "wb", buffering=0)

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if os.path.exists("go") or os.path.exists(f"go-{self.index}"):
            self.begun.write(b".")
            self.send(ctx)
        elif not os.path.exists("held"):
            with open("draft", "w") as file:
                file.write(str(self.index))
            os.rename("draft", "held")

    def send(self, ctx):
        now, size = clock.monotonic_now_ns(), self.config.get("size", 100)
        mark = f"<{self.config.get('mark', 'bag')} {self.index}>"
        bag = {"i": self.index, "mark": mark, "stamp": now, "size": size, "data": filling(self.index, size)}
        bag["deep"] = [{"frame": self.frame(ctx, *sides, now)} for sides in self.config.get("frames", [])]
        ctx.outputs.write("out", bag, timestamp_ns=now)
        self.index += 1

    def frame(self, ctx, width, height, now):
        frame = ctx.new_frame(width, height, now)
        with frame.cpu() as pixels:
            pixels.flat = memoryview(filling(self.index + width, 4 * width * height))
        return frame.to_bag() | {"id_at_home": list(frame.surface_id)}

@node
class Checker:
    """Notes each bag in a file."""

    def __init__(self, config):
        self.file = open(config.get("file", "checker"), "a", buffering=1)

    @node.input(delivery_profile="ordered", capacity=1024)
    def inp(self): ...

    def process(self, ctx):
        bag, timestamp_ns = ctx.inputs.read_with_timestamp("inp")
        if bag is None:
            return
        frames = [each["frame"] for each in bag["deep"]]
        note = {
            "i": bag["i"],
            "is_exact": bag["data"] == filling(bag["i"], bag["size"])
            and all(is_exact(frame, bag["i"] + frame["width"]) for frame in frames),
            "frames": [[frame["width"], frame["height"]] for frame in frames],
            "ids": [["".join(frame["id_at_home"]), frame["surface_id"]] for frame in frames],
            "shifts": [ns - bag["stamp"] for ns in (timestamp_ns, *(frame["timestamp_ns"] for frame in frames))],
            "dropped": ctx.inputs.dropped("inp"),
        }
        self.file.write(json.dumps(note) + "\\n")
'''


class Source:
    """A stream whose output `numbered/out` is public. It sends nothing before `go`."""

    def __init__(self, desk, name, more="", level="PUBLIC", **config):
        self.desk, self.name, self.address = desk, name, f"{desk.machine}/{name}/numbered/out"
        wiring = f'out = b.add(Numbered, config={config}).output("out")\nb.expose(out, Exposure.{level})\n{more}'
        self.project = desk.launch(name, wiring, NODES).project

    def go(self):
        (self.project / "go").touch()

    def send(self, count):
        """A stall may rightly cost a steady flow some bags, but not a few that fit in the bridge's window."""
        first = self.hold()
        for number in range(first, first + count):
            (self.project / f"go-{number}").touch()
        wait_for(lambda: self.begun() == first + count, f"{count} bags from the source")

    def begun(self):
        return (self.project / "begun").stat().st_size

    def hold(self):
        """Returns how many bags it has written."""
        for name in "go", "held":
            (self.project / name).unlink(missing_ok=True)
        wait_for((self.project / "held").exists, "the source's pause")
        return int((self.project / "held").read_text())

    def calls(self):
        return self.desk.nodes(self.name)["numbered"]["metrics"]["process_calls"]

    def wait_unwanted(self):
        """Until its machine knows of no reader on another."""

        def exported():
            return [row["address"] for row in self.desk.ask("machines", "--json")["exported"]]

        wait_for(lambda: f"{self.name}/numbered/out" not in exported(), "the end of the export")

    def wait_written(self, count):
        goal = self.calls() + count + 1
        wait_for(lambda: self.calls() >= goal, f"{count} more bags from the source")


class Reader:
    def __init__(self, desk, name, address):
        self.desk, self.name = desk, name
        wiring = f'b.connect(b.remote_output("{address}"), b.add(Checker).input("inp"))'
        self.project = desk.launch(name, wiring, NODES).project
        self.id = desk.link(name, "checker")["id"]

    def link(self):
        """Whenever a test looks, it is the same link, and its counts add up."""
        link = self.desk.link(self.name, "checker")
        counts = link["metrics"]
        assert link["id"] == self.id
        assert counts["sent"] == counts["received"] + counts["dropped"] + counts["queued"]
        return link

    def notes(self):
        return [SimpleNamespace(**parse(line)) for line in (self.project / "checker").read_text().split("\n")[:-1]]

    def wait_link(self, is_right, what):
        try:
            return wait_for(lambda: is_right(link := self.link()) and link, what)
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.link()}") from None

    def wait_wired(self):
        return self.wait_link(lambda link: link["state"] == "wired", "the wiring")

    def wait_awaiting(self, *codes):
        """Until the link waits for its source, with one of those codes. Returns the reason."""
        link = self.wait_link(lambda link: link.get("awaiting_remote_code") in codes, f"a wait with a code of {codes}")
        assert link["state"] == "awaiting_remote"
        return link["awaiting_remote_reason"]

    def wait_bags(self, count=5):
        goal = len(self.notes()) + count
        self.wait_link(lambda link: link["state"] == "wired" and len(self.notes()) >= goal, f"{count} more bags")

    def settled_counts(self):
        """Once nothing more comes."""

        def is_read_out(link):
            return link["metrics"]["queued"] == 0 and link["metrics"]["received"] == len(self.notes())

        return self.wait_link(is_read_out, "an empty queue")["metrics"]

    def audit(self, source, since=None):
        """Holds the source. Each bag that it wrote must have come once, in order and exact, or count as dropped.

        `since` is the link's counts when this source began. Returns how many were dropped.
        """
        since = since or {"sent": 0, "received": 0, "dropped": 0}
        written = source.hold()
        self.wait_link(lambda link: link["metrics"]["sent"] >= since["sent"] + written, f"word of {written} bags")
        counts, notes = self.settled_counts(), self.notes()[since["received"] :]
        numbers = [note.i for note in notes]
        assert numbers == sorted(set(numbers) & set(range(written)))
        assert all(note.is_exact for note in notes)
        assert counts["dropped"] - since["dropped"] == written - len(numbers)
        # The node was told of each gap by the time that it read past it.
        assert all(note.dropped - since["dropped"] >= note.i - place for place, note in enumerate(notes))
        assert self.desk.nodes(self.name)["checker"]["metrics"]["process_errors"] == 0
        return written - len(numbers)


def flowing(source_desk, reader_desk, name, **config):
    """A source and its reader, wired before the first bag."""
    source = Source(source_desk, name, **config)
    reader = Reader(reader_desk, name, source.address)
    reader.wait_wired()
    source.go()
    reader.wait_bags()
    return source, reader


def bridge_under(runtime_pid):
    """Its process ID, or None."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_bridge = os.readlink(process / "exe").endswith("/tatolab-bridge")
            if is_bridge and int(status_of(process.name)["PPid"]) == runtime_pid:
                return int(process.name)
    return None


def bridge_of(desk):
    return bridge_under(desk.runtime_pid())


def listing_with(desk, *machines):
    """What `machines` prints once those have answered. By design it leaves out one that is slow to."""
    for bridge in map(bridge_of, machines):
        wait_for(partial(is_asleep, bridge), "a bridge to have heard what is public")

    def lacks_one(text):
        return {each.machine for each in machines} - {row.split()[0] for row in text.splitlines()}

    return answer_in_time(0.3, lambda: desk.call("machines").stdout, gave_up=lacks_one)


def end_streams(desk):
    runs = [child for child in desk.children if hasattr(child, "project")]
    for run in runs:
        run.terminate()
    for run in runs:
        run.wait(30)
