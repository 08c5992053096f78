"""The faults, and the rounds in which they come."""

import json
import random
import signal
import time
from collections import Counter

from tests.support.machines import bridge_under

from . import disk, processes
from .ledger import Ledger
from .machine import PATIENCE, require
from .onlookers import Onlookers
from .recorder import Recorder
from .scripts import Scripts
from .tuning import LIVE, RESTARTING, Tuning

ONLOOKERS, SCRIPTS = 4, 2
# A process's back-off doubles with each death, until it has run for 10 s. These keep the wait under a second.
KILLS_IN_A_ROW = 4
FORGIVEN_AFTER = 12
# Past these seconds the runtime stops nodes without draining, and starts them without waiting for the others.
DRAINS_FOR, WAITS_FOR_SETUP = 4, 10


class Havoc:
    """Each fault returns whether it hit anything."""

    def __init__(self, machine, network, clips, disks, seed):
        self.machine, self.network, self.clips, self.disks = machine, network, clips, disks
        self.random = random.Random(seed)
        self.onlookers = Onlookers(machine, random.Random(seed))
        self.scripts = Scripts(machine, random.Random(seed))
        self.tuning = Tuning(machine, random.Random(seed))
        self.recorder = Recorder(machine)
        self.ledger = Ledger(machine, network.far)
        self.suspended = {}  # by ID: its handle, and when it may go on
        self.kills = {}  # by node or bridge: how many in a row, and the time of the last
        self.reloads = {}  # by kept stream: its `restart` command
        self.unstored = None  # the level that a full disk refused
        self.done = Counter()
        self.kinds = {
            ("SIGKILL to a node", lambda: self.kill_part("node")): 60,
            ("SIGSTOP to a node", lambda: self.suspend_part("node")): 56,
            ("SIGKILL to an async node", lambda: self.kill_part("async node")): 6,
            ("SIGSTOP to an async node", lambda: self.suspend_part("async node")): 6,
            ("SIGKILL to a replica", lambda: self.kill_part("replica")): 16,
            ("SIGSTOP to a replica", lambda: self.suspend_part("replica")): 12,
            ("SIGKILL to a dispatcher", lambda: self.kill_part("dispatcher")): 8,
            ("SIGSTOP to a dispatcher", lambda: self.suspend_part("dispatcher")): 8,
            ("SIGKILL to a script", self.kill_script): 8,
            ("SIGSTOP to a script", lambda: self.suspend(self.pick(c.pid for c in self.scripts.running))): 8,
            ("set of a live value", lambda: self.tuning.set(LIVE)): 12,
            ("set that restarts a node", lambda: self.tuning.set(RESTARTING)): 6,
            ("set of a wrong value", self.tuning.set_wrong): 4,
            ("save that touches some nodes", self.save_some): 8,
            ("SIGKILL to a tap or exchange", self.kill_onlooker): 14,
            ("SIGSTOP to a tap or exchange", self.suspend_onlooker): 14,
            ("save under dev", self.save): 8,
            ("reload of a kept stream", self.reload): 3,
            ("SIGKILL to a bridge", self.kill_bridge): 4,
            ("SIGSTOP to a bridge", self.suspend_bridge): 6,
            ("SIGKILL to the server", self.kill_server): 2,
            ("SIGSTOP to the server", lambda: self.suspend(network.server.pid)): 4,
            ("leave and join", self.leave_and_join): 2,
            ("SIGKILL to the recorder", self.kill_recorder): 2,
            ("deletion of a recording", self.delete_recording): 2,
            ("deletion of clips", lambda: clips.delete(with_folder=self.toss())): 3,
            ("full disk under clips and recordings", self.fill_media_disk): 1,
            ("full disk under kept streams", self.fill_kept_disk): 1,
            ("SIGSTOP to dev", self.suspend_dev): 6,
            ("SIGSTOP to the runtime", lambda: self.suspend(machine.runtime.pid)): 7,
            ("SIGKILL to dev", self.kill_dev): 3,
            ("SIGKILL to the runtime", self.kill_runtime): 1,
            ("orderly restart of the runtime", self.restart_runtime): 1,
        }
        self.deck = []
        self.spares_runtime = False

    def draw(self):
        """First each kind until it has hit, since a fault may find no victim. Then from a shuffled deck."""
        if untried := [(name, fault) for name, fault in self.kinds if not self.done[name]]:
            # The last three keep their place, as they take streams away that the others need.
            return self.pick(untried[:-3] or untried[:1])
        if not self.deck:
            self.deck = self.random.sample(list(self.kinds), counts=self.kinds.values(), k=sum(self.kinds.values()))
        return self.deck.pop()

    def pick(self, choices):
        choices = list(choices)
        return choices[int(self.random.random() * len(choices))] if choices else None

    def toss(self):
        return self.random.random() < 0.5

    def a_while(self):
        return self.random.choice([0.01, 0.05, 0.2, 0.6])

    def suspend(self, pid):
        if not pid or pid in self.suspended:
            return False
        handle = processes.Handle(pid)
        self.suspended[pid] = handle, time.monotonic() + self.a_while()
        return handle.send(signal.SIGSTOP)

    def resume_those_due(self):
        for pid, (handle, due) in list(self.suspended.items()):
            if due <= time.monotonic():
                handle.send(signal.SIGCONT)
                handle.close()
                del self.suspended[pid]

    def resume_all(self):
        """Before anything that waits, since no one would be resumed meanwhile."""
        while self.suspended:
            time.sleep(0.01)
            self.resume_those_due()

    def live_parts(self, kind):
        """The nodes' processes of that kind, each with a key that outlasts it, and its node's address and node."""
        for address, node in (pair for machine in self.network.machines for pair in machine.nodes().items()):
            replicas = node["components"].get("replicas", [])
            own = "dispatcher" if replicas else "async node" if node["type"].endswith(":Juggler") else "node"
            parts = replicas if kind == "replica" else [node["components"]] * (kind == own)
            for index, part in enumerate(parts):
                if part["pid"] and part["pid"] not in self.machine.killed:
                    yield part["pid"], (node["id"], kind, index), address, node

    def kills_in_a_row(self, key):
        count, last = self.kills.get(key, (0, 0))
        return count if time.monotonic() - last < FORGIVEN_AFTER else 0

    def kill(self, key, pid):
        if not pid or self.kills_in_a_row(key) >= KILLS_IN_A_ROW or not processes.send(pid, signal.SIGKILL):
            return False
        self.kills[key] = self.kills_in_a_row(key) + 1, time.monotonic()
        return True

    def kill_part(self, kind):
        found = self.pick(part for part in self.live_parts(kind) if self.kills_in_a_row(part[1]) < KILLS_IN_A_ROW)
        if not found:
            return False
        pid, key, address, node = found
        if not self.kill(key, pid):
            return False
        self.machine.killed.add(pid)
        self.machine.victims.add(address)
        self.machine.deaths[node["name"], kind == "replica"] += 1
        self.machine.bereaved.update(node["components"]["metrics"]["dropped_bags_by_link"])
        return True

    def suspend_part(self, kind):
        return self.suspend(self.pick(pid for pid, *_ in self.live_parts(kind)))

    def kill_script(self):
        child = self.pick(self.scripts.running)
        return child and processes.send(child.pid, signal.SIGKILL)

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
            self.machine.orphans.add(stream)
        return stream

    def suspend_dev(self):
        return self.suspend(self.pick(dev.pid for dev in self.machine.devs.values()))

    def save(self):
        if stream := self.pick(self.machine.devs):
            self.machine.save(stream, by_rename=self.toss())
        return stream

    def save_some(self):
        if self.done["save that touches some nodes"] % 2:
            return self.tuning.save_some()
        self.wait_for_reloads()
        return self.tuning.save_some_in_peace()

    def reload(self):
        if stream := self.pick(stream for stream in self.machine.kept if stream not in self.reloads):
            self.reloads[stream] = self.machine.start("restart", stream)
        return stream

    def wait_for_reloads(self):
        """A reload may be refused for a node that was killed in `setup`."""
        self.resume_all()
        self.tuning.wait_for_commands()
        self.machine.wait_until_none(lambda: any(c.poll() is None for c in self.reloads.values()) and "a reload hangs")
        for child in self.reloads.values():
            said = child.err.read_text()
            require(child.returncode == 0 or "killed by signal 9" in said, f"a reload failed: {said}")
        self.reloads.clear()

    def kill_bridge(self):
        machine = self.pick(self.network.machines)
        return self.kill(machine.name, bridge_under(machine.runtime.pid))

    def suspend_bridge(self):
        return self.suspend(bridge_under(self.pick(self.network.machines).runtime.pid))

    def kill_server(self):
        self.resume_all()
        self.network.kill_server(self.a_while())
        return True

    def leave_and_join(self):
        self.resume_all()
        self.network.leave_and_join(self.pick(self.network.machines), self.a_while())
        return True

    def kill_recorder(self):
        self.resume_all()
        if not self.recorder.is_recording():
            return False
        self.recorder.excuses.append("killed")
        return processes.send(self.recorder.node_pid(), signal.SIGKILL)

    def delete_recording(self):
        if is_recording := self.recorder.is_recording():
            self.recorder.delete(with_folder=self.toss())
        return is_recording

    def fill_media_disk(self):
        """Until the recorder gives up, and for a while more."""
        self.wait_for_reloads()
        if not self.recorder.is_recording():
            return False
        self.recorder.excuses.append("No space left")
        with disk.full(self.disks.media):
            self.recorder.finish()
            time.sleep(2 * self.a_while())
        return True

    def fill_kept_disk(self):
        self.wait_for_reloads()
        self.wait_until_stored()
        if "tower/mast" not in self.machine.nodes():
            return False
        level = "private" if self.stored_level() == "public" else "public"
        with disk.full(self.disks.kept):
            self.machine.call("expose", "tower", "mast", "out", *["--public"] * (level == "public"), status=1)
            require("No space left" in self.why_not_stored(), "a kept stream does not say that it is not stored")
        self.unstored = level
        return True

    def stored_level(self):
        return json.loads((self.disks.kept / "tower.json").read_text())["levels"].get("mast/out", "private")

    def why_not_stored(self):
        streams = json.loads(self.machine.call("streams", "--json"))["streams"]
        return "".join(stream.get("not_stored_because") or "" for stream in streams)

    def wait_until_stored(self):
        if self.unstored:
            self.machine.wait_until_none(self.why_not_stored)
            require(self.stored_level() == self.unstored, "a change that a full disk refused was never stored")
        self.unstored = None

    def kill_runtime(self):
        if self.spares_runtime:
            return False
        if self.reloads or self.unstored:
            self.wait_for_reloads()
            self.wait_until_stored()
        self.machine.runtime.kill()
        self.machine.runtime.wait()
        self.machine.start_runtime()
        return True

    def restart_runtime(self):
        """With every node running, since only then are the last bags and the first ones promised."""
        if self.spares_runtime:
            return False
        machine = self.machine
        self.revive()
        self.wait_until_stored()
        self.ledger.audit()
        start = time.monotonic()
        machine.runtime.terminate()
        machine.wait_until_none(lambda: machine.runtime.poll() is None and "the runtime has not ended")
        require(machine.runtime.returncode == 0, f"the runtime ended with status {machine.runtime.returncode}")
        if time.monotonic() - start < DRAINS_FOR:
            self.ledger.check_last_words()

        self.ledger.open_kept_links()
        start = time.monotonic()
        machine.start_runtime()
        self.revive()
        if time.monotonic() - start >= WAITS_FOR_SETUP:
            self.ledger.openings.clear()
        self.ledger.audit()
        return True

    def pass_time(self):
        time.sleep(self.random.uniform(0, 0.06))
        self.resume_those_due()
        self.onlookers.collect()
        if len(self.onlookers.checks) < ONLOOKERS:
            self.onlookers.start_one()
        self.tuning.collect()
        self.scripts.collect()
        if len(self.scripts.running) < SCRIPTS:
            self.scripts.start_one()
        if all(stream in self.machine.graphs for stream in ("plant", "porch")):
            self.recorder.keep_going()
        if self.machine.runtime.pid not in self.suspended:
            self.machine.look()

    def revive(self):
        self.wait_for_reloads()
        self.machine.start_devs()
        for machine in self.network.machines:
            machine.wait_flowing()

    def recover(self):
        self.revive()
        self.wait_until_stored()
        self.clips.wait_writing()
        self.clips.check()
        self.tuning.audit()
        self.scripts.finish()
        self.ledger.audit()
        self.machine.victims.clear()
        self.machine.killed.clear()  # their IDs may be used again

    def play_round(self, until):
        """The first round lasts until every kind has hit."""
        last_hit = time.monotonic()
        while self.done.total() < until or not all(self.done[name] for name, _ in self.kinds):
            self.pass_time()
            name, fault = self.draw()
            if fault():
                self.done[name] += 1
                last_hit = time.monotonic()
            require(time.monotonic() < last_hit + PATIENCE, f"for {PATIENCE} s there was no victim for: {name}")
        self.recover()
        self.machine.checked["rounds after which every link flowed"] += 1

    def begin_second_half(self):
        self.onlookers.may_sample_frames = False
        self.done["SIGKILL to the runtime"] += self.kill_runtime()
        self.spares_runtime = True
