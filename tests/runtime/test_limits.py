"""The sizes that must work, and those that are refused."""

import os
import signal
from pathlib import Path

import pytest

from support.desk import status_of, wait_at_rest, wait_for
from support.faults import Injector

# Built-ins start in a few milliseconds, where 200 Pythons would take much of the suite's time.
SOURCE = 'b.add(TestPatternSource, config={"width": 2, "height": 2, "fps": 2})'


def test_an_output_with_64_readers_in_a_stream_of_200_nodes(desk):
    wiring = f"""
        source = {SOURCE}
        for _ in range(64):
            b.connect(source.output("video"), b.add(DisplayWindow).input("video"))
        for _ in range(135):
            {SOURCE}
    """
    desk.call("run", "-d", cwd=desk.write_project("wide", wiring), seconds=120)
    wait_for(lambda: all(link["metrics"]["received"] for link in desk.graph("wide")["links"]), "bags at all", 60)
    desk.wait_running("wide")
    assert [node["restarts"] for node in desk.nodes("wide").values()] == [0] * 200


def test_50_streams(desk):
    project = desk.write_project("one", f'b.expose({SOURCE}.output("video"))')
    runs = [desk.background("run", "-d", "--name", f"s{i}", cwd=project) for i in range(49)]
    assert [run.wait(120) for run in runs] == [0] * 49
    wiring = """
        drain = b.add(Drain)
        for i in range(49):
            b.connect(b.remote_output(f"s{i}/testpatternsource/video"), drain.input("inp"))
    """
    desk.launch("all", wiring)
    wait_for(lambda: all(link["metrics"]["received"] for link in desk.graph("all")["links"]), "bags from all")
    assert len(desk.streams()) == 50


@pytest.mark.parametrize(
    ("wiring", "words"),
    [
        ("for _ in range(1001): b.add(Forward)", "too many nodes: the limit is 1000"),
        (f"for _ in range(10**9): {SOURCE}", "too many nodes: the limit is 1000"),
        (
            'drain = b.add(Drain)\nfor i in range(4097): b.connect(b.remote_output(f"a/b/c{i}"), drain.input("inp"))',
            "too many links: the limit is 4096",
        ),
        (
            'out = b.add(Ticker).output("out")\nfor _ in range(257): b.connect(out, b.add(Drain).input("inp"))',
            "more readers than the limit of 256",
        ),
        ('b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"), capacity=65537)', "1 to 65536"),
        ('b.add(Drain, config={"text": "x" * (17 << 20)})', "16 MiB"),
        ('b.add(Drain, name="🔔 !")', "a letter or a digit"),
    ],
    ids=["nodes", "endless", "links", "readers", "capacity", "config", "name"],
)
def test_a_graph_past_a_limit_is_refused(desk, wiring, words):
    assert words in desk.refusal("run", cwd=desk.write_project("huge", wiring))
    assert desk.streams() == {}


def test_a_limit_on_file_size_is_raised_or_named(bare_desk):
    bare_desk.prefix = ("prlimit", f"--fsize={1 << 30}")
    assert "ulimit -f" in bare_desk.refusal("runtime")
    bare_desk.prefix = ("prlimit", f"--fsize={1 << 30}:unlimited")
    bare_desk.run_to_end("brief", 'b.add(Ticker, config={"limit": 1})')


def test_a_limit_on_processes_is_named_when_a_load_meets_it(bare_desk):
    """Root is exempt from `ulimit -u`, so the call is failed as that limit would fail it."""
    injector, project = Injector(bare_desk), bare_desk.write_project("one", SOURCE)
    with injector.failing("descriptor", 1, "clone"):
        error = bare_desk.refusal("run", "-d", cwd=project)
    assert "cannot start a process (raise `ulimit -u`" in error
    assert bare_desk.streams() == {}


def test_a_limit_on_processes_is_named_when_a_restart_meets_it(bare_desk):
    injector = Injector(bare_desk)
    bare_desk.launch("one", SOURCE)
    with injector.failing("descriptor", 1, "clone"):
        os.kill(bare_desk.nodes("one")["testpatternsource"]["pid"], signal.SIGKILL)
        record = bare_desk.wait_logged("one", "cannot start a process")
    assert "raise `ulimit -u`" in record["message"]
    bare_desk.wait_running("one")


def test_starting_and_killing_streams_leaves_the_runtime_as_it_was(desk):
    project = desk.write_project("brief", f'b.connect({SOURCE}.output("video"), b.add(Drain).input("inp"))')
    process = Path(f"/proc/{desk.runtime.pid}")

    def cycle():
        run = desk.background("run", cwd=project)
        wait_for(lambda: desk.streams() and desk.link("brief", "drain")["metrics"]["received"], "a frame")
        run.kill()
        wait_for(lambda: not desk.streams(), "the stream's end")

    def holdings():
        """Descriptors, mappings of shared memory, and threads."""
        descriptors = list((process / "fd").iterdir())
        return len(descriptors), (process / "maps").read_text().count("memfd:"), int(status_of(process)["Threads"])

    cycle()
    wait_at_rest(desk.runtime.pid)
    before = holdings()
    for _ in range(100):
        cycle()
    wait_for(lambda: all(now <= then for now, then in zip(holdings(), before, strict=True)), "everything's return")
