"""The judge of the counts: the numbered bags that a reader never saw must be those that its link counts as dropped.

What was written and what was seen come from the nodes' own tallies, and are compared while the sources are held. Only
these may be unseen and not dropped:

- a bag whose writer was killed inside that `write`, which may not have been sent;
- a bag whose reader was killed inside that `read`, which counts as received;
- any number from another machine, if its runtime ended and the link's `uncounted_gaps` rose.
"""

import contextlib
import itertools
import signal
import time
from typing import NamedTuple

from . import processes
from .machine import KEPT, require
from .project.cargo import Tally

# A held source's last bag may rightly be dropped between machines, so it is asked for another after this long.
TICKET_LASTS = 3


class Entry(NamedTuple):
    written: int
    seen: int
    in_doubt: int
    dropped: int = 0
    gaps: int = 0
    source_runtime: int = 0


def doubts(records, source):
    """The turns in whose `write` it was killed."""
    file = records / f"{source}.doubts"
    return set(map(int, file.read_text().split())) if file.exists() else set()


def judge(name, before, now):
    """Returns how many bags were unseen and counted."""
    written, seen, in_doubt, dropped, gaps, _ = (a - b for a, b in zip(now, before, strict=True))
    story = f"{name}: {written} written, {seen} seen, {dropped} dropped, {in_doubt} in doubt from kills, {gaps} gaps"
    require(not gaps or now.source_runtime != before.source_runtime, f"a gap, though its source ran on: {story}")
    require(dropped <= written - seen, f"more were counted than lost: {story}")
    require(gaps or written - seen <= dropped + in_doubt, f"bags were lost and not counted: {story}")
    return dropped


def name_of(link):
    return f"{link['source']['node']} to {link['target']['node']}"


class Ledger:
    def __init__(self, home, far):
        self.home, self.machines = home, {machine.name: machine for machine in (home, far)}
        self.hold = self.tally("hold")
        self.tickets = itertools.count(1)
        self.entries = {}  # by the link's ID, and for an encoder's numbers also its process
        self.openings = {}  # by name, for links that must count from the first bag of a runtime yet to start

    def tally(self, name):
        return Tally.open(self.home.records / name)

    def links(self, *machines):
        """Those whose reader keeps a tally, each with its machine and stream."""
        found = [(machine, *pair) for machine in machines for pair in machine.links().values()]
        return [
            each for each in found if each[2]["source"]["port"] == "out" or each[2]["target"]["node"] == "latecomer"
        ]

    def tallies(self, link):
        """Of what was written, what was seen and the input. An encoder has none, so its last number seen stands in."""
        source, target = link["source"]["node"], link["target"]
        seen = self.tally(f"{name_of(link)}.read")
        written = seen if source == "encoder" else self.tally(f"{source}.sent")
        return written.tolist(), seen.tolist(), self.tally(f"{target['node']}.{target['port']}").tolist()

    def entry(self, link, written, seen, port):
        in_doubt = len(doubts(self.home.records, link["source"]["node"])) + port[Tally.KILLED_READING]
        return Entry(written[Tally.LAST], seen[Tally.BAGS], in_doubt)

    @contextlib.contextmanager
    def holding(self):
        camera = self.home.nodes()["porch/camera"]["components"]["pid"]
        processes.send(camera, signal.SIGSTOP)
        yield
        self.hold[Tally.TICKET] = 0
        processes.send(camera, signal.SIGCONT)

    def read_at_rest(self):
        """Each link with its tallies, once every reader has seen its source's last bag and nothing moves."""
        readings, renew = [], 0

        def read():
            return [(machine, link, self.tallies(link)) for machine, _, link in self.links(*self.machines.values())]

        def trouble():
            nonlocal readings, renew
            if time.monotonic() > renew:
                self.hold[Tally.TICKET], renew = next(self.tickets), time.monotonic() + TICKET_LASTS
            before = read()
            for machine in self.machines.values():
                machine.look()
                for node in machine.nodes().values():
                    is_sender = node["type"].endswith(":Sender")
                    if is_sender and self.tally(f"{node['name']}.sent")[Tally.TICKET] != self.hold[Tally.TICKET]:
                        return f"{node['name']} is not held"
            readings = read()
            for (_, link, tallies), (_, _, earlier) in zip(readings, before, strict=True):
                written, seen, port = tallies
                is_behind = link["metrics"]["queued"] or written[Tally.LAST] != seen[Tally.LAST]
                if is_behind or tallies != earlier or port[Tally.STEP] != Tally.IDLE:
                    return f"{name_of(link)} does not come to rest: {tallies}, {link}"
            return None

        with self.holding():
            self.home.wait_until_none(trouble)
        return readings

    def audit(self, padded_size=0):
        """While all flows. A link that is new since the last audit is judged from this one on."""
        self.hold[Tally.PADDED_SIZE] = padded_size
        entries = {}
        for machine, link, tallies in self.read_at_rest():
            key, name = link["id"], name_of(link)
            if link["source"]["node"] == "encoder":
                key = key, machine.nodes()["porch/encoder"]["components"]["pid"]
            now = entries[key] = self.entry(link, *tallies)._replace(
                dropped=link["metrics"]["dropped"],
                gaps=link.get("network", {}).get("uncounted_gaps", 0),
                source_runtime=self.machines[link["source"].get("machine", machine.name)].runtime.pid,
            )
            if before := self.entries.get(key) or self.openings.get(name):
                self.home.checked["bags unseen, and counted as dropped"] += judge(name, before, now)
                self.home.checked["bags audited"] += now.written - before.written
                self.home.checked["links audited"] += 1
                self.home.checked["links audited between machines"] += "network" in link
                self.home.checked["links audited from a built-in"] += key != link["id"]
                self.home.checked["uncounted gaps"] += now.gaps - before.gaps
        self.entries, self.openings = entries, {}

    def local_links(self):
        links = [(stream, link) for _, stream, link in self.links(self.home)]
        return [
            (stream, link) for stream, link in links if "network" not in link and link["source"]["node"] != "encoder"
        ]

    def check_last_words(self):
        """After a runtime has stopped in order. Each source writes one more bag as it stops."""
        for _, link in self.local_links():
            written, seen, _ = (tally[Tally.LAST] for tally in self.tallies(link))
            require(seen == written, f"{name_of(link)}: the source stopped at bag {written}, its reader at {seen}")
            self.home.checked["last bags that arrived in a shutdown"] += 1

    def open_kept_links(self):
        """Between two runtimes. Sources start last, so a link among kept streams has to account for every bag."""
        for stream, link in self.local_links():
            if {stream, link["source"].get("stream", stream)} <= set(KEPT):
                self.openings[name_of(link)] = self.entry(link, *self.tallies(link))
