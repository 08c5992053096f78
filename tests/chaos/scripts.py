"""Programs that use `tatolab.connect()`. Each checks what it reads, and what it has sent must arrive."""

import signal
import sys

from tools.private_runtime import BIN

from .machine import require
from .project.cargo import Tally

CHANNELS = ("mill/hopper/out", "mill/miller/out", "forge/bellows/out", "forge/smith/out", "plant/bursts/out")
INBOXES = ("mill/baker/letters", "forge/farrier/letters")
REFUSED = 3


class Scripts:
    def __init__(self, machine, random):
        self.machine, self.random = machine, random
        self.running, self.ended = [], []

    def start_one(self):
        """One of them always sends."""
        is_sending = any(child.role == "send" for child in self.running)
        role = self.random.choice(["send", "subscribe", "subscribe_async"]) if is_sending else "send"
        address = self.random.choice(INBOXES if role == "send" else CHANNELS)
        stream, name = address.partition("/")[0], f"script-{next(self.machine.serials)}"
        if stream not in self.machine.graphs:
            return
        tally = Tally.open(self.machine.records / f"{name}.script")
        command = [sys.executable, self.machine.project("mill") / "script.py", name, role, address]
        child = self.machine.start_program(name, command, PYTHONPATH=str(BIN.parent / "python"))
        child.name, child.role, child.address, child.tally = name, role, address, tally
        child.era = self.machine.era(stream)
        self.running.append(child)

    def collect(self):
        for child in [child for child in self.running if child.poll() is not None]:
            is_sound = child.returncode in (0, REFUSED, -signal.SIGKILL)
            require(is_sound, f"{child.args[2:]} ended with status {child.returncode}: {child.err.read_text()}")
            self.running.remove(child)
            self.ended.append(child)

    def finish(self):
        """While all flows. Ends them, waits for their links to go, and judges what they sent."""

        def trouble():
            self.collect()
            self.machine.look()
            links = [link for graph in self.machine.graphs.values() for link in graph["outside_links"]]
            return (self.running and f"a script is stuck: {self.running[0].args}") or (links and f"left: {links}")

        for child in self.running:
            child.tally[Tally.TICKET] = 1
        self.machine.wait_until_none(trouble)
        for child in self.ended:
            self.machine.checked["bags read by scripts"] += child.tally[Tally.BAGS]
            self.machine.checked["frames and arrays read by scripts"] += child.tally[Tally.FRAMES]
            if child.role == "send":
                self.judge_sender(child)
            child.out.unlink()
            child.err.unlink()
        self.ended.clear()

    def judge_sender(self, child):
        """Its link's counts go with it. So it is judged in full only if its reader and their stream lived on."""
        node, sent = child.address.rpartition("/")[0], child.tally[Tally.LAST]
        delivered = Tally.open(self.machine.records / f"{child.name}.delivered")
        was_spared = node not in self.machine.victims and child.era == self.machine.era(node.partition("/")[0])

        def story():
            return f"{child.name} sent {sent} bags to {node}, which got {delivered[Tally.BAGS]}"

        if was_spared:
            self.machine.wait_until_none(lambda: delivered[Tally.BAGS] < sent and story())
            self.machine.checked["bags from scripts, all delivered"] += sent
        require(delivered[Tally.BAGS] <= sent + bool(child.returncode), story())
