"""`tatolab set`, and saves that touch only some nodes. Each process must use what was asked for and is shown."""

import itertools
import json
import re

from .machine import require, workers_of

LIVE = ("mill/hopper", "mill/stones", "mill/miller", "forge/bellows", "forge/smith")
RESTARTING = ("mill/baker", "forge/anvils", "forge/farrier")
EDITED = "forge"
# Why a right value may be refused: a fault struck meanwhile.
EXCUSES = re.compile(
    r"killed by signal 9|its process ended before|a node stopped while|another command stopped or restarted"
)


def class_of(node):
    return node["type"].rpartition(":")[2]


class Tuning:
    def __init__(self, machine, random):
        self.machine, self.random = machine, random
        self.gains = itertools.count(1)
        self.commands = {}  # by node: the `set` that is under way
        self.allowed = {address: {0} for address in LIVE + RESTARTING}
        self.eras = {}  # by node: its stream's, when it last took a value
        self.editions = {}  # by class
        self.edited = set()  # the classes that a save has touched in this round

    def set(self, addresses, wrong=None):
        """With `wrong`, the command also has that setting, and so may change nothing."""
        nodes = self.machine.nodes()
        free = [address for address in addresses if address in nodes and address not in self.commands]
        if not free:
            return False
        stream, name = (address := self.random.choice(free)).split("/")
        gain, settings = next(self.gains), []
        if wrong:
            other = self.random.choice([each for each in self.allowed if each.startswith(stream) and each != address])
            settings.append(f"{other.partition('/')[2]}.{wrong}")
        child = self.commands[address] = self.machine.start("set", stream, f"{name}.gain={gain}", *settings)
        child.gain, child.is_wrong, child.era = gain, bool(wrong), self.machine.era(stream)
        return True

    def set_wrong(self):
        return self.set(LIVE + RESTARTING, wrong=self.random.choice(["gain=loud", "gian=1"]))

    def collect(self):
        for address, child in [pair for pair in self.commands.items() if pair[1].poll() is not None]:
            del self.commands[address]
            stream, said = address.partition("/")[0], child.out.read_text() + child.err.read_text()
            was_cut_off = child.era != self.machine.era(stream) or stream in self.machine.orphans
            if child.is_wrong:
                require(child.returncode == 1, f"{child.args[1:]} was not refused: {said}")
                self.machine.checked["wrong values refused"] += 1
            elif child.returncode == 0:
                self.allowed[address], self.eras[address] = {child.gain}, child.era
                self.machine.checked[f"values set, {'live' if '(live)' in said else 'by a restart'}"] += 1
            else:
                is_excused = was_cut_off or EXCUSES.search(said)
                require(child.returncode == 1 and is_excused, f"{child.args[1:]} failed: {said}")
                self.allowed[address].add(child.gain)

    def wait_for_commands(self):
        def trouble():
            self.collect()
            return self.commands and f"a command is stuck: {next(iter(self.commands.values())).args}"

        self.machine.wait_until_none(trouble)

    def uses(self, pid):
        file = self.machine.records / f"{pid}.uses"
        return json.loads(file.read_text()) if file.exists() else {}

    def edited_nodes(self):
        return [node for address, node in self.machine.nodes().items() if address.startswith(f"{EDITED}/")]

    def wait_for_editions(self):
        """Until every process of the edited stream runs the code that was last saved. Returns their IDs, by class."""

        def trouble():
            self.machine.look()
            if not self.edited_nodes():
                return f"{EDITED} is not loaded"
            for node in self.edited_nodes():
                edition, parts = self.editions.get(class_of(node), 0), [node["components"], *workers_of(node)]
                is_up = all(part["state"] == "Running" and part["pid"] not in self.machine.killed for part in parts)
                is_new = all(self.uses(worker["pid"]).get("edition") == edition for worker in workers_of(node))
                if not (is_up and is_new and node["config"]["revision"] == self.machine.revisions[EDITED]):
                    return f"{node['name']} does not run edition {edition}: {node}"
            return None

        self.machine.wait_until_none(trouble)
        return {class_of(node): [worker["pid"] for worker in workers_of(node)] for node in self.edited_nodes()}

    def save_some(self):
        """Changes the code of one or two nodes."""
        if EDITED not in self.machine.devs or not (classes := sorted(map(class_of, self.edited_nodes()))):
            return False
        file = self.machine.project(EDITED) / "workers.py"
        text = file.read_text()
        for name in self.random.sample(classes, self.random.choice([1, 2])):
            self.edited.add(name)
            self.editions[name] = edition = self.editions.get(name, 0) + 1
            text = re.sub(rf"(?s)(class {name}\(.*?EDITION = )\d+", rf"\g<1>{edition}", text, count=1)
        file.with_suffix(".draft").write_text(text)
        file.with_suffix(".draft").rename(file)
        return True

    def save_some_in_peace(self):
        """With no other fault under way, the other nodes have to keep their processes."""
        if EDITED not in self.machine.devs:
            return False
        before = self.wait_for_editions()
        self.save_some()
        after = self.wait_for_editions()
        for name in before.keys() - self.edited:
            require(before[name] == after[name], f"a save of {self.edited} restarted {name}")
            self.machine.checked["nodes that ran on through a save"] += 1
        return True

    def audit(self):
        """While all flows, and no command is under way."""
        self.wait_for_editions()
        for address, allowed in self.allowed.items():
            node, stream = self.machine.nodes()[address], address.partition("/")[0]
            # Only a kept stream stores its values.
            is_forgotten = stream not in self.machine.kept and self.eras.get(address) != self.machine.era(stream)
            gain = node["config"]["gain"]
            require(gain in allowed or (is_forgotten and not gain), f"{address} has gain {gain}, and not {allowed}")
            self.allowed[address], self.eras[address] = {gain}, self.machine.era(stream)
            for worker in workers_of(node):
                used = self.uses(worker["pid"]).get("config")
                require(used == node["config"], f"{address} uses {used}, and `graph` shows {node['config']}")
                self.machine.checked["configs in use, as shown"] += 1
        self.edited.clear()
