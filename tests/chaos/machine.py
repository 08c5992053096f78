"""A runtime with folders of its own, the streams of project/stream.py, and what must hold of them at any moment."""

import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import ClassVar

from tools.private_runtime import BIN, ENDING_SIGNALS, Failure, leave

from . import processes
from .project.cargo import Tally

KEPT = ("plant", "studio", "tower", "cinema", "mill")
DEV = ("porch", "garden", "forge")
PATIENCE = 60
# The only failures that anyone asked for.
EXPECTED_ERRORS = re.compile(r"killed by signal 9|raised on purpose|No space left on device")


def require(condition, text):
    if not condition:
        raise Failure(text)


def workers_of(node):
    """The processes that run its code, as `graph` shows them."""
    return node["components"].get("replicas", [node["components"]])


def pids_of(node):
    return {part["pid"] for part in (node["components"], *workers_of(node))}


class Machine:
    # Of all machines, since any of them may reap.
    children: ClassVar = {}

    def __init__(self, folder, name, records):
        self.folder, self.name, self.records = folder, name, records
        self.env = dict(os.environ, XDG_RUNTIME_DIR=str(folder), XDG_STATE_HOME=str(folder / "state"))
        self.env |= {"CHAOS_RECORDS": str(records), "TATOLAB_MACHINE": name}
        self.serials = itertools.count()
        self.runtime = None
        self.kept = []
        self.devs = {}
        self.revisions = Counter()
        self.graphs = {}
        self.bereaved = set()  # the links whose reader was ever killed
        self.orphans = set()  # the streams whose `dev` was killed, until the next has loaded them
        self.killed = set()  # the IDs of the nodes' processes that were killed
        self.victims = set()  # the nodes that lost a process in this round
        self.deaths = Counter()  # by a node's name, and whether the process was a replica
        self.checked = Counter()

    def start(self, *args, **variables):
        """Starts a command. What it prints is in the files `.out` and `.err`."""
        return self.start_program(f"{args[0]}-{next(self.serials)}", [BIN / "tatolab", *map(str, args)], **variables)

    def start_program(self, name, command, **variables):
        stem = self.folder / name
        out, err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with out.open("wb") as stdout, err.open("wb") as stderr:
            options = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr, "start_new_session": True}
            env = self.env | variables
            child = subprocess.Popen(command, env=env, preexec_fn=processes.die_with_parent, **options)
        child.out, child.err = out, err
        self.children[child.pid] = child
        return child

    def call(self, *args, status=0):
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": PATIENCE}
        done = subprocess.run([BIN / "tatolab", *map(str, args)], env=self.env, **options)
        require(done.returncode == status, f"tatolab {args[0]} ended with status {done.returncode}: {done.stderr}")
        return done.stdout

    def living(self):
        """Every process that was started here, and all of theirs. Reaps those that have ended."""
        for pid in [pid for pid, child in self.children.items() if child.poll() is not None]:
            del self.children[pid]
        living = []
        for pid, (state, parent) in processes.descendants().items():
            if state != "Z" or parent != os.getpid() or pid in self.children or not os.waitpid(pid, os.WNOHANG)[0]:
                living.append(pid)
        return living

    def wait_until_none(self, find_trouble, seconds=PATIENCE):
        """`find_trouble` says what is not yet as it should be."""
        give_up = time.monotonic() + seconds
        while trouble := find_trouble():
            require(time.monotonic() < give_up, f"after {seconds} s, {trouble}")
            time.sleep(0.05)

    def start_runtime(self):
        def trouble():
            if not self.runtime or self.runtime.poll() is not None:
                self.runtime = self.start("runtime")
            pid = (json.loads(self.call("streams", "--json"))["runtime"] or {}).get("pid")
            if pid and pid != self.runtime.pid:  # `dev` tired of waiting, and launched its own
                processes.send(pid, signal.SIGTERM)
            return pid != self.runtime.pid and f"the runtime has not started: {self.runtime.err.read_text()}"

        self.wait_until_none(trouble)

    def project(self, stream):
        if not (self.folder / stream).exists():
            shutil.copytree(Path(__file__).with_name("project"), self.folder / stream)
        return self.folder / stream

    def keep(self, stream):
        self.call("run", "-d", f"stream.py:{stream}", "--dir", self.project(stream))
        self.kept.append(stream)

    def era(self, stream):
        """Differs once the stream has been stopped, by the end of its `dev` or of the runtime."""
        return self.runtime, self.devs.get(stream)

    def start_devs(self):
        for stream in DEV:
            if stream not in self.devs:
                self.devs[stream] = self.start("dev", f"stream.py:{stream}", "--dir", self.project(stream))

    def save(self, stream, by_rename):
        self.revisions[stream] += 1
        file = self.project(stream) / "stream.py"
        text = re.sub(r"REVISION = \d+", f"REVISION = {self.revisions[stream]}", file.read_text())
        draft = file.with_suffix(".draft") if by_rename else file
        draft.write_text(text)
        draft.rename(file)

    def nodes(self):
        """As last seen, by `stream/node`."""
        return {f"{name}/{node['name']}": node for name, graph in self.graphs.items() for node in graph["nodes"]}

    def links(self):
        return {link["id"]: (name, link) for name, graph in self.graphs.items() for link in graph["links"]}

    def look(self):
        """Asks for every graph, and checks all that can be checked at any moment."""
        for child in (self.runtime, *self.devs.values()):
            if child.poll() is not None:
                raise Failure(f"{child.args[1]} ended with status {child.returncode}: {child.err.read_text()}")
        before = self.links()
        graphs = json.loads(self.call("graph"))["streams"]
        # A recorder's stream comes and goes, and is judged by its file.
        self.graphs = {graph["stream"]: graph for graph in graphs if not graph["stream"].startswith("record-")}
        nodes = self.nodes()
        for key, (stream, link) in self.links().items():
            reader = nodes[f"{stream}/{link['target']['node']}"]
            # Between its stop and its next load, a stream shows its last graph with no counts.
            has_stopped = stream in self.orphans and link["state"] == "pending" and not link["metrics"]["sent"]
            check_link(link, link if has_stopped else before.get(key, (stream, link))[1], reader, key in self.bereaved)
            self.checked["link counts in graph answers"] += 1
        for link in (link for graph in self.graphs.values() for link in graph["outside_links"]):
            check_sum(link)
        for address, node in nodes.items():
            for part in node["components"], *workers_of(node):
                for words in filter(None, map(part.get, ("error_reason", "last_exception"))):
                    require(EXPECTED_ERRORS.search(words), f"{address} failed by itself: {words}")
        self.check_complaints()

    def check_complaints(self):
        if (self.records / "complaints").exists():
            raise Failure((self.records / "complaints").read_text()[:2000])

    def wait_flowing(self):
        """Until every node runs the code that was last saved, and every link has delivered more bags."""
        goals = {}

        def trouble():
            self.look()
            if missing := {*self.kept, *self.devs} - set(self.graphs):
                return f"{min(missing)} is not loaded"
            for stream, dev in self.devs.items():
                if "watching" not in dev.err.read_text():
                    return f"{stream} is not loaded by its new `dev`"
            for address, node in self.nodes().items():
                revision = self.revisions[address.partition("/")[0]]
                states = {part["state"] for part in (node["components"], *workers_of(node))}
                if (
                    states != {"Running"}
                    or pids_of(node) & self.killed
                    or node["config"].get("revision", revision) != revision
                ):
                    return f"{address} does not run revision {revision}: {node}"
            late = [
                f"a link in {stream} is stuck: {link}"
                for key, (stream, link) in self.links().items()
                # More than a queue can hold, so that its writer has had to move too.
                if link["metrics"]["received"] < goals.setdefault(key, goal_for(link))
                and link["source"]["port"] != "clips"
            ]
            self.orphans.clear()
            return late and late[0]

        self.wait_until_none(trouble)

    def check_logs(self):
        """Every line is a record, but for a last one that a kill cut short, and none tells of a surprise."""
        for file in self.folder.glob("*/.streamlib/logs/*.jsonl"):
            for line in file.read_bytes().split(b"\n")[:-1]:
                record = json.loads(line)
                require(record["level"] != "error" or EXPECTED_ERRORS.search(record["message"]), f"{file}: {record}")
                self.checked["log records"] += 1

    def count_what_nodes_checked(self):
        kinds = {Tally.BAGS: "bags read", Tally.FRAMES: "frames read", Tally.LOSSLESS: "bags in a row, lossless"}
        for tally in map(Tally.open, self.records.glob("*.read")):
            self.checked.update({name: tally[index] for index, name in kinds.items()})

    def kill_all(self):
        while living := self.living():
            for pid in living:
                processes.send(pid, signal.SIGKILL)
            time.sleep(0.01)


def goal_for(link):
    return link["metrics"]["received"] + link["metrics"]["queued"] + 2


def check_sum(link):
    counts = link["metrics"]
    adds_up = counts["sent"] == counts["received"] + counts["dropped"] + counts["queued"]
    require(adds_up and counts["queued"] <= link["capacity"], f"the counts do not add up: {link}")


def check_link(link, before, reader, has_reader_died):
    counts, state = link["metrics"], reader["components"]
    check_sum(link)
    require(state["metrics"]["dropped_bags_by_link"][link["id"]] == counts["dropped"], f"{reader} contradicts {link}")
    went_back = any(counts[key] < before["metrics"][key] for key in ("sent", "received"))
    require(not went_back, f"the counts went back from {before} to {link}")
    if link["delivery_profile"] == "lossless" and state["state"] == "Running" and not has_reader_died:
        require(not counts["dropped"], f"a lossless link dropped bags, though its reader never died: {link}")


@contextlib.contextmanager
def running_machine():
    """With a runtime and no streams. A Failure ends the program, and leaves the folder to be looked at."""
    for number in ENDING_SIGNALS:
        signal.signal(number, leave)
    processes.adopt_orphans()
    folder = Path(tempfile.mkdtemp(prefix="tatolab-"))
    (folder / "records").mkdir()
    machine = Machine(folder, "home", folder / "records")
    try:
        try:
            machine.start_runtime()
            yield machine
        finally:
            machine.kill_all()
    except Failure as failure:
        sys.exit(f"FAILED: {failure}\nThe projects, logs and transcripts are in {machine.folder}")
    except SystemExit:
        shutil.rmtree(machine.folder)
        raise
    shutil.rmtree(machine.folder)


def print_counts(title, counts):
    print(f"\n{title}")
    for name, count in sorted(counts.items()):
        print(f"{count:>14,}  {name}")
