"""`./x chaos`: kills and suspends the parts of running streams at random, and checks that nothing else goes wrong.

The faults come in rounds, and after each every link has to flow again. A new runtime would hide what the old one
leaked, so the runtime is killed only in the first half, and one runtime has to last through the second. The seed
fixes the random choices; where they land also depends on timing.
"""

import argparse
import random
import signal
import time
from collections import Counter

from . import leaks, processes
from .machine import KEPT, print_counts, require, running_machine
from .onlookers import Onlookers

FAULTS_A_ROUND = 25
ROUNDS_BETWEEN_SEARCHES = 5
ONLOOKERS = 4
# A node's back-off doubles with each death, until it has run for 10 s. These keep the wait under a second.
KILLS_IN_A_ROW = 4
FORGIVEN_AFTER = 12
# With less than this checked for each fault, a run shows nothing.
LEAST_PER_FAULT = {
    "bags read": 50,
    "bags in a row, lossless": 20,
    "frames read": 10,
    "bags tapped": 1,
    "PNG files": 0.05,
    "link counts in graph answers": 5,
}


class Havoc:
    """Each fault returns whether it hit anything."""

    def __init__(self, machine, seed):
        self.machine = machine
        self.random = random.Random(seed)
        self.onlookers = Onlookers(machine, random.Random(seed))
        self.suspended = {}  # by ID: its handle, and when it may go on
        self.kills = {}  # by node: how many in a row, and the time of the last
        self.done = Counter()
        self.kinds = {
            ("SIGKILL to a node", self.kill_node): 17,
            ("SIGSTOP to a node", self.suspend_node): 15,
            ("SIGKILL to a tap or exchange", self.kill_onlooker): 5,
            ("SIGSTOP to a tap or exchange", self.suspend_onlooker): 5,
            ("save under dev", self.save): 2,
            ("SIGSTOP to dev", self.suspend_dev): 2,
            ("SIGKILL to dev", self.kill_dev): 1,
            ("SIGSTOP to the runtime", self.suspend_runtime): 2,
            ("SIGKILL to the runtime", self.kill_runtime): 1,
        }
        self.deck = []
        self.spares_runtime = False

    def draw(self):
        """First each kind until it has hit, since a fault may find no victim. Then from a shuffled deck."""
        if untried := [(name, fault) for name, fault in self.kinds if not self.done[name]]:
            return untried[0]
        if not self.deck:
            self.deck = self.random.sample(list(self.kinds), counts=self.kinds.values(), k=sum(self.kinds.values()))
        return self.deck.pop()

    def pick(self, choices):
        choices = list(choices)
        return choices[int(self.random.random() * len(choices))] if choices else None

    def suspend(self, pid):
        if not pid or pid in self.suspended:
            return False
        handle = processes.Handle(pid)
        self.suspended[pid] = handle, time.monotonic() + self.random.choice([0.01, 0.05, 0.2, 0.6])
        return handle.send(signal.SIGSTOP)

    def resume_those_due(self):
        for pid, (handle, due) in list(self.suspended.items()):
            if due <= time.monotonic():
                handle.send(signal.SIGCONT)
                handle.close()
                del self.suspended[pid]

    def live_nodes(self):
        return [node for node in self.machine.nodes().values() if node["components"]["pid"]]

    def kills_in_a_row(self, node):
        count, last = self.kills.get(node["id"], (0, 0))
        return count if time.monotonic() - last < FORGIVEN_AFTER else 0

    def kill_node(self):
        node = self.pick(node for node in self.live_nodes() if self.kills_in_a_row(node) < KILLS_IN_A_ROW)
        if not node or not processes.send(node["components"]["pid"], signal.SIGKILL):
            return False
        self.kills[node["id"]] = self.kills_in_a_row(node) + 1, time.monotonic()
        node["components"]["pid"] = None
        return True

    def suspend_node(self):
        return self.suspend(self.pick(node["components"]["pid"] for node in self.live_nodes()))

    def kill_onlooker(self):
        child = self.pick(self.onlookers.checks)
        return child and processes.send(child.pid, signal.SIGKILL)

    def suspend_onlooker(self):
        return self.suspend(self.pick(child.pid for child in self.onlookers.checks))

    def kill_dev(self):
        if stream := self.pick(self.machine.devs):
            dev = self.machine.devs.pop(stream)
            dev.kill()
            dev.wait()
        return stream

    def suspend_dev(self):
        return self.suspend(self.pick(dev.pid for dev in self.machine.devs.values()))

    def kill_runtime(self):
        if self.spares_runtime:
            return False
        self.machine.runtime.kill()
        self.machine.runtime.wait()
        self.machine.start_runtime()
        return True

    def suspend_runtime(self):
        return self.suspend(self.machine.runtime.pid)

    def save(self):
        if stream := self.pick(self.machine.devs):
            self.machine.save(stream, by_rename=self.random.random() < 0.5)
        return stream

    def pass_time(self):
        time.sleep(self.random.uniform(0, 0.06))
        self.resume_those_due()
        self.onlookers.collect()
        if len(self.onlookers.checks) < ONLOOKERS:
            self.onlookers.start_one()
        if self.machine.runtime.pid not in self.suspended:
            self.machine.look()

    def play_round(self, until):
        while self.done.total() < until:
            self.pass_time()
            name, fault = self.draw()
            self.done[name] += bool(fault())
        while self.suspended:
            self.pass_time()
        self.machine.start_devs()
        self.machine.wait_flowing()
        self.machine.checked["rounds after which every link flowed"] += 1

    def play(self, until, descriptors):
        while self.done.total() < until:
            for _ in range(ROUNDS_BETWEEN_SEARCHES):
                if self.done.total() < until:
                    self.play_round(min(self.done.total() + FAULTS_A_ROUND, until))
            self.onlookers.wait_for_all()
            leaks.check_while_flowing(self.machine, descriptors)
            print(f"{self.done.total()} faults")

    def begin_second_half(self):
        self.onlookers.may_sample_frames = False
        self.done["SIGKILL to the runtime"] += self.kill_runtime()
        self.spares_runtime = True


def main():
    parser = argparse.ArgumentParser(prog="./x chaos", description=__doc__.split("\n")[0].partition(": ")[2])
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000), help="random by default")
    parser.add_argument("--faults", type=int, default=2000, help="2000 by default")
    options = parser.parse_args()
    if options.faults < 2 * FAULTS_A_ROUND:
        parser.error(f"--faults takes {2 * FAULTS_A_ROUND} or more")
    print(f"seed {options.seed}")
    start = time.monotonic()

    with running_machine() as machine:
        when_empty = leaks.steady_descriptors(machine)
        machine.start_devs()
        for stream in KEPT:
            machine.keep(stream)
        machine.wait_flowing()
        when_flowing = leaks.steady_descriptors(machine)
        print(f"{len(machine.graphs)} streams, {len(machine.nodes())} nodes, {len(machine.links())} links")

        havoc = Havoc(machine, options.seed)
        havoc.play(options.faults // 2, when_flowing)
        havoc.begin_second_half()
        havoc.play(options.faults, when_flowing)

        leaks.check_after_the_end(machine, when_empty)
        machine.check_complaints()
        machine.check_logs()
        machine.count_what_nodes_checked()
        print_counts("Faults", +havoc.done)
        print_counts("Checked", machine.checked)
        for name, least in LEAST_PER_FAULT.items():
            require(machine.checked[name] >= least * options.faults, f"too few {name} for the run to mean anything")
    print(f"\nSurvived {havoc.done.total()} faults in {time.monotonic() - start:.0f} s, with seed {options.seed}.")


if __name__ == "__main__":
    main()
