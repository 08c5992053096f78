"""A machine of a test's own: the `tatolab` under test, with its own runtime, state and projects."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TATOLAB_BUILD", REPOSITORY / "build/dev")).absolute()
TATOLAB = BUILD / "bin/tatolab"
# For the thousands of looks at `streams` and `graph` while a test waits. With sanitizers each costs ten times as much.
QUICK_TATOLAB = os.environ.get("TATOLAB_QUICK")

NOT_INHERITED = ("DISPLAY", "WAYLAND_DISPLAY", "VIRTUAL_ENV", "CONDA_PREFIX")
NOT_INHERITED += ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH")

PRELUDE = "import os, sys, time\nfrom tatolab.stream import *\nfrom parts import *\n\n"
# Seconds. Only a test that fails waits this long.
PATIENCE = 45


def wait_for(condition, what, seconds=PATIENCE):
    """Returns the first true result of `condition`."""
    start = time.monotonic()
    while (waited := time.monotonic() - start) < seconds:
        if outcome := condition():
            return outcome
        time.sleep(min(0.02 + waited / 5, 0.3))  # most conditions start a process, so a long wait looks less often
    raise AssertionError(f"{what} did not happen in {seconds} s")


def answer_in_time(seconds, ask, gave_up):
    """For a product that by design gives up after `seconds`, as it may on a busy machine.

    Asks up to twice more, but only if it gave up and that time had passed. Any other answer is the one to judge.
    """
    for tries_left in 2, 1, 0:
        start = time.monotonic()
        answer = ask()
        if not (tries_left and gave_up(answer) and time.monotonic() - start >= seconds):
            return answer


def parse(text):
    """Strict JSON: Python's own parser would let NaN through."""
    return json.loads(text, parse_constant=lambda word: int(f"{word} in JSON"))


def next_line(pipe, seconds=PATIENCE):
    """One line from an unbuffered pipe, or b"" at its end."""
    assert select.select([pipe], [], [], seconds)[0], f"no output in {seconds} s"
    return pipe.readline()


def status_of(pid):
    """The fields of a process's, or a task folder's, `status`."""
    lines = (Path("/proc", str(pid)) / "status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def open_files(pid):
    """What each descriptor leads to, by its path in /proc. One that is closed meanwhile is left out."""
    files = {}
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            files[path] = os.readlink(path)
    return files


def switches_by_thread(pid):
    """How often each thread has been scheduled. One that ends meanwhile is left out."""
    counts = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            counts[task] = sum(int(value) for key, value in status_of(task).items() if "ctxt" in key)
    return counts


def is_alive(pid):
    with contextlib.suppress(OSError):
        return status_of(pid)["State"][0] != "Z"
    return False


def is_asleep(pid):
    """Whether each thread waits for an event, and none for a processor or a disk."""
    with contextlib.suppress(OSError):
        return all(status_of(task)["State"][0] == "S" for task in Path(f"/proc/{pid}/task").iterdir())
    return False


def _switches(pids):
    return {task: count for pid in pids for task, count in switches_by_thread(pid).items()}


def wait_at_rest(*pids):
    """For an instant at which all their threads sleep, so that no work is left among them. Timers may still be set."""

    def is_at_rest():
        before = _switches(pids)
        return all(map(is_asleep, pids)) and _switches(pids) == before

    wait_for(is_at_rest, "an instant of rest")


def wait_without_timer(pid):
    """For the runtime to wait with no time limit. It samples its history for a few seconds after the last bag."""

    def has_no_limit():
        call = Path(f"/proc/{pid}/syscall").read_text().split()
        return len(call) > 4 and call[4].endswith("ffffffff")  # epoll's timeout

    wait_for(has_no_limit, "the runtime's rest")


def wakeups_during(seconds, *pids):
    """How often the threads of those processes were scheduled."""
    before = _switches(pids)
    time.sleep(seconds)
    after = _switches(pids)
    ended = len(before.keys() - after.keys())
    return ended + sum(count - before.get(task, 0) for task, count in after.items())


def _signal_if_alive(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _reset_signals():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


class Desk:
    """`prefix` is a command that runs each of its commands, such as one that enters a namespace."""

    def __init__(self, folder, machine="desk", prefix=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.machine, self.prefix = folder, machine, prefix
        self.socket_folder = Path(tempfile.mkdtemp(prefix="desk"))
        self.env = dict(os.environ, TATOLAB_MACHINE=machine, PATH=f"{TATOLAB.parent}:{os.environ['PATH']}")
        self.env.update(XDG_RUNTIME_DIR=str(self.socket_folder), XDG_STATE_HOME=str(folder / "state"))
        for name in NOT_INHERITED:
            self.env.pop(name, None)
        self.children = []

    def close(self):
        for child in reversed(self.children):
            child.send_signal(signal.SIGCONT)
            child.terminate()
            try:
                child.wait(15)
            except subprocess.TimeoutExpired:
                child.kill()
                child.wait()
        if pid := self.runtime_pid():  # one that a command launched
            _signal_if_alive(pid, signal.SIGTERM)
            wait_for(lambda: not is_alive(pid), "the runtime's exit")
        shutil.rmtree(self.socket_folder, ignore_errors=True)

    def call(self, *args, status=0, cwd=None, seconds=60, quick=False):
        """Runs a command to its end. `status=None` accepts any exit status."""
        program, env = (
            (QUICK_TATOLAB, self.env | {"LD_PRELOAD": ""}) if quick and QUICK_TATOLAB else (TATOLAB, self.env)
        )
        command = [*self.prefix, program, *map(str, args)]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "text": True, "timeout": seconds}
        done = subprocess.run(command, cwd=cwd or self.folder, env=env, check=False, **options)
        assert status is None or done.returncode == status, f"{args}: {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def ask(self, *args, **options):
        return parse(self.call(*args, **options).stdout)

    def refusal(self, *args, **options):
        """The error of a command that has to be refused."""
        text = self.call(*args, status=1, **options).stderr
        assert text.count("error: ") >= 1, text
        return text

    def background(self, *args, cwd=None, **options):
        """Starts a command. What it prints is in the file `.transcript`, unless it is piped."""
        transcript = self.folder / f"transcript-{len(self.children)}.txt"
        with transcript.open("wb") as file:
            options = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file, "bufsize": 0} | options
            command = [*self.prefix, TATOLAB, *map(str, args)]
            child = subprocess.Popen(
                command, cwd=cwd or self.folder, env=self.env, preexec_fn=_reset_signals, **options
            )
        child.transcript = transcript
        self.children.append(child)
        return child

    def start_runtime(self):
        self.runtime = self.background("runtime")
        wait_for(self.runtime_pid, "the runtime's start")

    def runtime_pid(self):
        done = self.call("streams", "--json", status=None, quick=True)
        return done.returncode == 0 and (parse(done.stdout)["runtime"] or {}).get("pid")

    def write_project(self, name, wiring, nodes=""):
        """A project whose stream `name` has the body `wiring`. It sees the SDK, `nodes` and tests/support/parts.py."""
        project = self.folder / name
        project.mkdir(exist_ok=True)
        shutil.copy(Path(__file__).with_name("parts.py"), project)
        body = textwrap.indent(textwrap.dedent(wiring).strip(), "    ")
        (project / "stream.py").write_text(f"{PRELUDE}{textwrap.dedent(nodes)}\n\n@stream\ndef {name}(b):\n{body}\n")
        return project

    def launch(self, name, wiring, nodes="", *, command="run", flags=(), settle=True):
        """Writes a project and runs it attached. Returns the command, with `.project`."""
        project = self.write_project(name, wiring, nodes)
        child = self.background(command, *flags, cwd=project)
        child.project = project
        wait_for(lambda: name in self.streams() or child.poll() is not None, f"the load of {name}")
        assert child.poll() is None, child.transcript.read_text()
        if settle:
            self.wait_running(name)
        return child

    def run_to_end(self, name, wiring, nodes="", *flags, **options):
        """Runs a stream that finishes by itself. Returns the finished command, with `.project` and `.records`."""
        project = self.write_project(name, wiring, nodes)
        done = self.call("run", *flags, cwd=project, **options)
        done.project = project
        files = sorted(project.glob(".streamlib/logs/*.jsonl"))
        done.records = [parse(line) for file in files for line in file.read_text().split("\n")[:-1]]
        return done

    def streams(self):
        return {row["name"]: row["state"] for row in self.ask("streams", "--json", quick=True)["streams"]}

    def graph(self, stream):
        return self.ask("graph", "--stream", stream, quick=True)

    def nodes(self, stream):
        return {node["name"]: node["components"] for node in self.graph(stream)["nodes"]}

    def states(self, stream):
        return {name: node["state"] for name, node in self.nodes(stream).items()}

    def wait_running(self, stream):
        wait_for(lambda: set(self.states(stream).values()) == {"Running"}, f"the start of {stream}")

    def wait_metric(self, stream, node, name, is_right):
        """A node may count a fault after it has logged it."""
        wait_for(lambda: is_right(self.nodes(stream)[node]["metrics"][name]), f"the right {name} of {node}")

    def wait_reason(self, stream, node, words):
        wait_for(lambda: words in self.nodes(stream)[node].get("error_reason", ""), f"{node} to say {words!r}")

    def link(self, stream, target):
        return next(link for link in self.graph(stream)["links"] if link["target"]["node"] == target)

    def wait_flowing(self, stream, target, count=3):
        goal = self.link(stream, target)["metrics"]["received"] + count
        wait_for(lambda: self.link(stream, target)["metrics"]["received"] >= goal, f"{count} bags at {target}")

    def records(self, stream, *flags):
        return [parse(line) for line in self.call("logs", "--stream", stream, "--json", *flags).stdout.split("\n")[:-1]]

    def wait_logged(self, stream, words):
        """The first record whose message holds `words`."""
        found = wait_for(lambda: [r for r in self.records(stream) if words in r["message"]], f"a record of {words!r}")
        return found[0]

    @contextlib.contextmanager
    def suspended(self, *pids):
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            wait_for(lambda: all(status_of(pid)["State"][0] == "T" for pid in pids), "the suspension")
            yield
        finally:
            for pid in filter(is_alive, pids):
                _signal_if_alive(pid, signal.SIGCONT)
