"""The judge of the counts: the numbered bags that a reader never saw must be those that its link counts as dropped.

What was written and what was seen come from the nodes' own tallies, and are compared while the sources are held. Only
these may be unseen and not dropped:

- a bag whose writer was killed inside that `write`, which may not have been sent;
- a bag whose reader was killed inside that `read`, which counts as received;
- any number from another machine, if its runtime ended and the link's `uncounted_gaps` rose;
- one bag for each kill of a dispatcher, which may have been between its `read` and its `write`.

Replicas pass bags on as they are. So the links into and out of them are judged as one, with `lost_with_replicas` as
dropped too. A replica that is killed after its `write` and before its call returns has that bag both seen and counted.
"""

import contextlib
import itertools
import signal
import time
from typing import NamedTuple

from . import processes
from .machine import KEPT, require
from .project.cargo import Tally, doubts

# A held source's last bag may rightly be dropped between machines, so it is asked for another after this long.
TICKET_LASTS = 3


class Entry(NamedTuple):
    written: int
    seen: int
    in_doubt: int
    dropped: int = 0
    gaps: int = 0
    source_runtime: int = 0
    replicas_killed: int = 0


def judge(name, before, now):
    """Returns how many bags were unseen and counted."""
    written, seen, in_doubt, dropped, gaps, _, replicas_killed = (a - b for a, b in zip(now, before, strict=True))
    story = f"{name}: {written} written, {seen} seen, {dropped} dropped, {in_doubt} in doubt from kills, {gaps} gaps"
    require(not gaps or now.source_runtime != before.source_runtime, f"a gap, though its source ran on: {story}")
    require(dropped <= written - seen + replicas_killed, f"more were counted than lost: {story}")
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
        self.pools = {}  # by name: its ID, what its forerunners lost, what it has lost, and its deaths
        self.openings = {}  # by name, for links that must count from the first bag of a runtime yet to start

    def tally(self, name):
        return Tally.open(self.home.records / name)

    def links(self, *machines):
        """Those whose reader keeps a tally, each with its machine and stream."""
        found = [(machine, *pair) for machine in machines for pair in machine.links().values()]
        return [
            (machine, stream, link)
            for machine, stream, link in found
            if link["source"]["port"] == "out" or link["target"]["node"] == "latecomer"
            if not self.pool_named(link["target"]["node"])
        ]

    def pool_named(self, name):
        """That node, if it has replicas."""
        pools = (node for node in self.home.nodes().values() if "replicas" in node["components"])
        return next((node for node in pools if node["name"] == name), None)

    def link_into(self, pool):
        return next(link for _, link in self.home.links().values() if link["target"]["node"] == pool["name"])

    def origin(self, link):
        """The node that numbered its bags."""
        pool = self.pool_named(link["source"]["node"])
        return (self.link_into(pool) if pool else link)["source"]["node"]

    def tallies(self, link):
        """Of what was written, what was seen and the input. An encoder has none, so its last number seen stands in."""
        source, target = self.origin(link), link["target"]
        seen = self.tally(f"{name_of(link)}.read")
        written = seen if source == "encoder" else self.tally(f"{source}.sent")
        return written.tolist(), seen.tolist(), self.tally(f"{target['node']}.{target['port']}").tolist()

    def entry(self, link, written, seen, port):
        in_doubt = len(doubts(self.home.records, self.origin(link))) + port[Tally.KILLED_READING]
        entry = Entry(written[Tally.LAST], seen[Tally.BAGS], in_doubt)
        if self.pool_named(name := link["source"]["node"]):
            dispatchers, replicas = self.home.deaths[name, False], self.home.deaths[name, True]
            return entry._replace(in_doubt=in_doubt + dispatchers, replicas_killed=replicas)
        return entry

    def lost_in(self, pool):
        """The count starts again when a reload replaces the node. Returns the sum, and whether that is known."""
        name, deaths = pool["name"], self.home.deaths[pool["name"], False] + self.home.deaths[pool["name"], True]
        lost = pool["components"]["metrics"]["lost_with_replicas"]
        node_id, earlier, last, deaths_then = self.pools.get(name, (pool["id"], 0, 0, deaths))
        is_replaced = node_id != pool["id"]
        earlier += last * is_replaced
        self.pools[name] = pool["id"], earlier, lost, deaths
        return earlier + lost, not is_replaced or deaths == deaths_then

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
                    is_sender = node["type"].endswith((":Sender", ":Dial"))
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
            dropped, is_known = link["metrics"]["dropped"], True
            if pool := self.pool_named(link["source"]["node"]):
                lost, is_known = self.lost_in(pool)
                dropped += lost + self.link_into(pool)["metrics"]["dropped"]
            now = entries[key] = self.entry(link, *tallies)._replace(
                dropped=dropped,
                gaps=link.get("network", {}).get("uncounted_gaps", 0),
                source_runtime=self.machines[link["source"].get("machine", machine.name)].runtime.pid,
            )
            if is_known and (before := self.entries.get(key) or self.openings.get(name)):
                self.home.checked["bags unseen, and counted as dropped"] += judge(name, before, now)
                self.home.checked["bags audited"] += now.written - before.written
                self.home.checked["links audited"] += 1
                self.home.checked["links audited between machines"] += "network" in link
                self.home.checked["links audited from a built-in"] += key != link["id"]
                self.home.checked["links audited through replicas"] += bool(pool)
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
        self.pools.clear()
        for stream, link in self.local_links():
            if {stream, link["source"].get("stream", stream)} <= set(KEPT):
                self.openings[name_of(link)] = self.entry(link, *self.tallies(link))
