"""Fails the Nth step of one request in a real runtime, for each N, and checks what is left."""

import contextlib
import itertools
import mmap
import re
import struct
import time
from collections import Counter
from pathlib import Path

from .desk import BUILD, PATIENCE, open_files, parse, wait_at_rest, wait_for

KINDS = ("allocation", "descriptor", "write")  # in the order of tests/fakes/failing_steps.c
# Threads write the logs and the kept file side by side, in no fixed order. Counted together, a call could be missed.
WRITES = ("sendmsg", "write", "fsync", "rename", "ftruncate")
# The camera runs on through a reload, and its reader is replaced.
WIRING = """
    camera = b.add(TestPatternSource, name="camera", config={{"width": 8, "height": 8, "fps": 200}})
    b.connect(camera.output("video"), b.add(Drain, name="{reader}").input("inp"))
"""
# The one error after which a request has taken effect.
NOT_STORED = "holds only until the runtime stops"


class Injector:
    """Starts the desk's runtime with the shim. Nodes get the environment of a command, so they are without it."""

    def __init__(self, desk):
        path = desk.folder / "failing-steps"
        path.write_bytes(bytes(mmap.PAGESIZE))
        with path.open("r+b") as file:
            self._plan = mmap.mmap(file.fileno(), 0)
        usual = desk.env
        desk.env = usual | {
            "FAILING_STEPS": str(path),
            "LD_PRELOAD": f"{BUILD}/tests/fakes/libfailing_steps.so {usual.get('LD_PRELOAD', '')}",
            "ASAN_OPTIONS": f"{usual.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0",
        }
        desk.runtime = desk.background("runtime")
        desk.env = usual
        wait_for(desk.runtime_pid, "the runtime's start")

    @contextlib.contextmanager
    def failing(self, kind, step, only_call):
        struct.pack_into("qq32s32s", self._plan, 8, step, 0, b"", only_call.encode())
        self._plan[0:8] = struct.pack("q", KINDS.index(kind) + 1)
        try:
            yield
        finally:
            self._plan[0:8] = bytes(8)

    def failed_call(self):
        """Empty if there were not that many steps."""
        return self._plan[24:56].rstrip(b"\0").decode()


def children_of(pid):
    """Zombies too. A thread that ends meanwhile is left out."""
    children = set()
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            children.update(map(int, (task / "children").read_text().split()))
    return children


def eventually(check):
    """For what the runtime mends by itself, such as a node that it has to start again."""
    deadline, pause = time.monotonic() + PATIENCE, 0.002
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause := min(pause * 1.5, 0.2))


class Trial:
    """A runtime with the kept stream `porch`. A subclass has `request`, and `judge` for what came of it."""

    def __init__(self, desk):
        self.desk = desk
        self.injector = Injector(desk)
        self.readers = {}  # what should be running: each stream's reader
        self.pids = {}
        self.keep("porch", "reader")
        self.prepare()

    def prepare(self):
        self.usual_descriptors = self.steady_descriptors()

    def write(self, stream, reader):
        return self.desk.write_project(stream, WIRING.format(reader=reader))

    def keep(self, stream, reader):
        self.desk.call("run", "-d", cwd=self.write(stream, reader), quick=True)
        self.readers[stream] = reader
        self.pids = eventually(self.check_streams)

    def kept(self, stream):
        path = self.desk.folder / f"state/tatolab/kept/{stream}.json"
        return parse(path.read_text()) if path.exists() else None

    def kept_reader(self, stream):
        kept = self.kept(stream)
        return kept and kept["plan"]["nodes"][1]["name"]

    def store_now(self, stream):
        """Sooner than the runtime's own next try."""
        self.desk.call("expose", stream, "camera", "video", quick=True)

    def descriptors(self):
        files = open_files(self.desk.runtime.pid).values()
        return Counter(re.sub(r"\[\d+\]|[^/]*\.jsonl$", "", file) for file in files)

    def steady_descriptors(self):
        """Those of whole streams, once each log is open and the last command's connection is closed."""

        def open_logs():
            return sum(count for file, count in self.descriptors().items() if file.endswith("/logs/"))

        wait_for(lambda: open_logs() == len(self.readers), "an open log for each stream")
        wait_at_rest(self.desk.runtime.pid)
        return self.descriptors()

    def check_streams(self):
        """Returns the nodes' processes."""
        assert set(self.desk.streams()) == set(self.readers)
        pids = {}
        for stream, reader in self.readers.items():
            nodes = self.desk.nodes(stream)
            assert {name: node["state"] for name, node in nodes.items()} == {"camera": "Running", reader: "Running"}
            pids |= {(stream, name): node["pid"] for name, node in nodes.items()}
        return pids

    def check_flow(self):
        def received():
            return [self.desk.link(stream, reader)["metrics"]["received"] for stream, reader in self.readers.items()]

        def check():
            assert all(now > then for now, then in zip(received(), before, strict=True)), "no bags flow"

        before = received()
        eventually(check)

    def check_nothing_is_left(self):
        self.pids = self.check_streams()
        assert children_of(self.desk.runtime.pid) == set(self.pids.values())
        assert not self.descriptors() - self.usual_descriptors
        assert not list(self.desk.folder.glob("state/tatolab/kept/*.draft"))

    def check_whole(self, untouched):
        """The `untouched` nodes of `porch` must be the very same processes."""
        before = {("porch", name): self.pids["porch", name] for name in untouched}
        eventually(self.check_nothing_is_left)
        self.check_flow()
        assert before.items() <= self.pids.items()

    def attempt(self, kind, step, only_call):
        """Returns the call that was failed, if any, and whether the request was refused."""
        arguments, folder = self.request()
        with self.injector.failing(kind, step, only_call):
            done = self.desk.call(*arguments, cwd=folder, status=None, quick=True)
        call = self.injector.failed_call()
        try:
            assert self.desk.runtime.poll() is None, self.desk.runtime.transcript.read_text()[-2000:]
            assert done.returncode == 0 or (done.returncode == 1 and call and re.search(r"error: \w", done.stderr))
            self.judge(is_stored=done.returncode == 0, is_applied=done.returncode == 0 or NOT_STORED in done.stderr)
        except Exception as error:
            error.add_note(f"after {kind} {step}, a call of {call}: exit status {done.returncode}\n{done.stderr}")
            raise
        return call, done.returncode != 0

    def sweep(self, kind, stride=1):
        """Goes on until a request needs fewer steps. Returns how often each result of `attempt` came."""
        results = Counter()
        for only_call in WRITES if kind == "write" else [""]:
            for step in itertools.count(1, stride):
                call, is_refused = self.attempt(kind, step, only_call)
                if not call:
                    break
                results[call, is_refused] += 1
        return results


class Load(Trial):
    def prepare(self):
        self.descriptors_without = self.steady_descriptors()
        self.keep("garden", "reader")
        self.descriptors_with = self.steady_descriptors()
        self.remove()

    def remove(self):
        self.desk.call("rm", "garden", quick=True)
        del self.readers["garden"]

    def request(self):
        return ("run", "-d"), self.desk.folder / "garden"

    def judge(self, is_stored, is_applied):
        assert self.kept_reader("garden") in (["reader"] if is_stored else [None, "reader"][: 1 + is_applied])
        if is_applied:
            self.readers["garden"] = "reader"
            self.usual_descriptors = self.descriptors_with
            self.check_whole(untouched=["camera", "reader"])
            self.remove()
        self.usual_descriptors = self.descriptors_without
        self.check_whole(untouched=["camera", "reader"])
        assert (self.kept_reader("porch"), self.kept("garden")) == ("reader", None)


class Reload(Trial):
    def request(self):
        self.kept_before = self.kept("porch")
        self.next_reader = "reader" if self.readers["porch"] != "reader" else "successor"
        return ("run", "-d"), self.write("porch", self.next_reader)

    def judge(self, is_stored, is_applied):
        if not is_applied:
            assert self.kept("porch") == self.kept_before
        elif not is_stored:
            assert self.kept("porch") == self.kept_before or self.kept_reader("porch") == self.next_reader
            self.store_now("porch")
        if is_applied:
            self.readers["porch"] = self.next_reader
        self.check_whole(untouched=["camera"] if is_applied else ["camera", self.readers["porch"]])
        assert self.kept_reader("porch") == self.readers["porch"]


class Store(Trial):
    def prepare(self):
        super().prepare()
        self.store_now("porch")
        self.kept_before, self.exposed_before = self.kept("porch"), self.desk.graph("porch")["exposed"]

    def request(self):
        return ("expose", "porch", "camera", "video", "--public"), None

    def judge(self, is_stored, is_applied):
        new = self.kept_before | {"levels": {"camera/video": "public"}}
        assert self.kept("porch") in ([new] if is_stored else [self.kept_before, new][: 1 + is_applied])
        public = [{"node": "camera", "port": "video", "level": "public"}]
        assert self.desk.graph("porch")["exposed"] == (public if is_applied else self.exposed_before)
        self.check_whole(untouched=["camera", "reader"])
        self.store_now("porch")
        assert self.kept("porch") == self.kept_before


TRIALS = {"load": Load, "reload": Reload, "store": Store}
