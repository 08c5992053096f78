"""Nodes that fail, and the order in which a stream ends."""

import itertools
import os
import signal

import pytest

from support.desk import is_alive, wait_for

DOOMED = """
    import ctypes, threading

    @node(interval_ms=10)
    class Doomed:
        def __init__(self, config):
            self.way = config["way"]

        def process(self, ctx):
            if self.way == "exit":
                print("last words", flush=False)
                os._exit(3)
            elif self.way == "signal":
                os.kill(os.getpid(), 15)
            elif self.way == "thread":
                threading.Thread(target=lambda: 1 / 0).start()
            time.sleep(0.1 if self.way == "thread" else 60)

    @node(interval_ms=10, timeout_s=0.3)
    class Timed(Doomed): ...
"""

FAMILY = """
    import subprocess

    @node(execution="manual")
    class Parent:
        def start(self, ctx):
            with open("pids", "a") as file:
                print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=file)
"""

SLOW_IMPORT = """
    import subprocess
    if os.path.exists("pids") == {in_node}:
        with open("slow", "w") as file:
            print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=file)
        time.sleep(600)
    open("pids", "w").close()

    @node(execution="manual")
    class Late: ...
"""


def pids_in(path):
    text = wait_for(lambda: path.exists() and path.read_text().endswith("\n") and path.read_text(), path.name)
    return [int(word) for word in text.split()]


def wait_gone(pids):
    wait_for(lambda: not any(map(is_alive, pids)), "the end of every process")


def test_graph_says_why_a_node_died_and_it_is_started_again(desk):
    reasons = {"exit": "exited with code 3", "signal": "SIGTERM", "thread": "ZeroDivisionError", "hang": "timeout_s"}
    wiring = (
        f'for way in {list(reasons)}:\n    b.add(Timed if way == "hang" else Doomed, name=way, config={{"way": way}})'
    )
    desk.launch("doomed", wiring, DOOMED, settle=False)
    for name, words in reasons.items():
        node = wait_for(lambda: (n := desk.nodes("doomed")[name])["state"] == "Error" and n["restarts"] and n, name)  # noqa: B023
        assert words in node["error_reason"]
    assert desk.wait_logged("doomed", "last words")["node"] == "exit"


def test_restarts_back_off_and_one_traceback_is_logged(desk):
    nodes = """
        @node(execution="manual")
        class Picky:
            def setup(self, ctx):
                log.info("attempt")
                open("permit").close()
    """
    project = desk.launch("picky", "b.add(Picky)", nodes, settle=False).project
    wait_for(lambda: desk.nodes("picky")["picky"]["restarts"] >= 4, "four restarts")
    assert desk.states("picky") == {"picky": "Error"}
    (project / "permit").touch()
    desk.wait_running("picky")
    records = desk.records("picky")
    times = [record["host_ts"] for record in records if record["message"] == "attempt"]
    for index, (earlier, later) in enumerate(itertools.pairwise(times)):
        assert later - earlier >= 0.1e9 * 2**index
    failures = [record["message"] for record in records if record["level"] == "error"]
    assert ["Traceback" in message for message in failures] == [True] + [False] * (len(failures) - 1)
    assert "3 times in a row" in failures[2]


def test_one_node_restarts_when_asked_and_its_counters_go_on(desk):
    desk.launch(
        "pair", 'b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"), delivery_profile="lossless")'
    )
    desk.wait_flowing("pair", "drain", 10)
    before = desk.nodes("pair")
    desk.call("restart", "pair", "drain")
    after = desk.nodes("pair")
    assert (after["drain"]["state"], after["drain"]["restarts"], after["ticker"]["restarts"]) == ("Running", 1, 0)
    assert after["drain"]["pid"] != before["drain"]["pid"] and after["ticker"]["pid"] == before["ticker"]["pid"]
    assert after["drain"]["metrics"]["process_calls"] >= before["drain"]["metrics"]["process_calls"]
    desk.wait_flowing("pair", "drain", 30)
    assert desk.link("pair", "drain")["metrics"]["dropped"] == 0
    assert "Its nodes: drain, ticker" in desk.refusal("restart", "pair", "drian")


def test_sources_stop_first_and_what_they_write_last_still_arrives(desk):
    nodes = """
        @node(interval_ms=5)
        class Polite(Ticker):
            def process(self, ctx):
                if self.index < 40:  # more than a link holds, and little enough to drain in time
                    super().process(ctx)

            def stop(self, ctx):
                ctx.outputs.write("out", {"i": self.index})
                open("total", "w").write(str(self.index + 1))

        @node
        class Drain(Drain):
            def process(self, ctx):
                while not os.path.exists("total"):
                    time.sleep(0.01)
                super().process(ctx)
    """
    wiring = """
        drain = b.add(Drain, config={"file": "seen", "pause": 0.01})
        forward, source = b.add(Forward), b.add(Polite)
        b.connect(source.output("out"), forward.input("inp"), capacity=1000)
        b.connect(forward.output("out"), drain.input("inp"), delivery_profile="lossless")
    """
    run = desk.launch("polite", wiring, nodes)
    wait_for(lambda: desk.link("polite", "drain")["metrics"]["queued"] == 16, "a full queue")
    wait_for(lambda: desk.link("polite", "forward")["metrics"]["queued"], "a queue before that")
    desk.call("stop", "polite")
    assert desk.streams() == {} and run.wait(20) == 0
    total = int((run.project / "total").read_text())
    assert (run.project / "seen").read_text().split() == [str(i) for i in range(total)]


def test_a_cycle_ends_without_being_killed(desk):
    wiring = """
        a, z = b.add(Forward), b.add(Forward)
        b.connect(b.add(Ticker, config={"limit": 1}).output("out"), a.input("inp"))
        b.connect(a.output("out"), z.input("inp"))
        b.connect(z.output("out"), a.input("inp"))
        b.connect(z.output("out"), b.add(Drain).input("inp"), delivery_profile="newest")
    """
    run = desk.launch("circle", wiring, settle=False)
    desk.wait_flowing("circle", "drain")
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == 0 and "killed" not in run.transcript.read_text()


def test_a_stuck_source_is_killed_and_its_reader_still_tears_down(desk):
    nodes = """
        @node
        class Stuck(Ticker):
            def stop(self, ctx):
                time.sleep(600)

        @node
        class Tidy(Drain):
            def teardown(self, ctx):
                open("tidied", "w").close()
    """
    run = desk.launch("stuck", 'b.connect(b.add(Stuck).output("out"), b.add(Tidy).input("inp"))', nodes)
    pids = [node["pid"] for node in desk.nodes("stuck").values()]
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == 0 and not any(map(is_alive, pids))
    assert (run.project / "tidied").exists() and "did not end in time" in run.transcript.read_text()


@pytest.mark.parametrize("victim", ["node", "command", "runtime"])
def test_no_child_of_a_node_outlives_it(desk, victim):
    run = desk.launch("family", "b.add(Parent)", FAMILY)
    pids = pids_in(run.project / "pids")
    os.kill({"node": pids[0], "command": run.pid, "runtime": desk.runtime.pid}[victim], signal.SIGKILL)
    wait_gone(pids)


def test_no_child_is_left_when_the_runtime_dies_before_it_has_buried_a_node(desk):
    pids = pids_in(desk.launch("family", "b.add(Parent)", FAMILY).project / "pids")
    with desk.suspended(desk.runtime.pid):
        os.kill(pids[0], signal.SIGKILL)
        wait_gone(pids[:1])
        desk.runtime.kill()
    wait_gone(pids)


@pytest.mark.parametrize("in_node", [False, True])
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_ending_dev_during_a_slow_import_leaves_nothing(desk, how, in_node):
    project = desk.write_project("late", "b.add(Late)", SLOW_IMPORT.format(in_node=in_node))
    dev = desk.background("dev", cwd=project)
    pids = pids_in(project / "slow")
    dev.send_signal(how)
    assert dev.wait(20) == (-how if how == signal.SIGKILL else 0)
    wait_gone(pids)
    wait_for(lambda: desk.streams() == {}, "an empty list")


def test_a_dead_readers_frames_come_back_and_a_suspended_one_stops_no_one(desk):
    nodes = """
        @node
        class Hoarder(Drain):
            kept = []

            def process(self, ctx):
                frame = ctx.inputs.read("inp", into=VideoFrame)
                if len(self.kept) < 20 and ctx.config.get("hoard", not os.path.exists("enough")):
                    self.kept.append(frame)
                    log.info("kept", id=frame.surface_id)
    """
    wiring = """
        source = b.add(Noise)
        b.connect(source.output("out"), b.add(Hoarder).input("inp"))
        b.connect(source.output("out"), b.add(Drain).input("inp"), capacity=200)
    """
    project = desk.launch("hoard", wiring, nodes).project
    wait_for(lambda: desk.nodes("hoard")["hoarder"]["metrics"]["frames_held"] == 20, "20 held frames")
    first, pid = desk.wait_logged("hoard", "kept")["attrs"]["id"], desk.nodes("hoard")["hoarder"]["pid"]
    (project / "enough").touch()
    with desk.suspended(pid):
        desk.wait_flowing("hoard", "drain", 30)
        desk.call("exchange", first, "--out", "frames")
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: "recycled" in desk.call("exchange", first, "--out", "frames", status=None).stderr, "recycling")
    assert desk.link("hoard", "drain")["metrics"]["dropped"] == 0


def test_a_slow_setup_holds_the_others_back_for_only_so_long(desk):
    nodes = """
        @node
        class Sleepy(Drain):
            def setup(self, ctx):
                while not os.path.exists("awake"):
                    time.sleep(0.01)
    """
    wiring = """
        sleepy = b.add(Sleepy, config={"file": "seen"})
        b.connect(b.add(Ticker, config={"limit": 50}).output("out"), sleepy.input("inp"), delivery_profile="lossless")
    """
    run = desk.launch("sleepy", wiring, nodes, settle=False)
    assert desk.states("sleepy") == {"sleepy": "Pending", "ticker": "Pending"}
    wait_for(lambda: desk.link("sleepy", "sleepy")["metrics"]["queued"] == 16, "the start without it")
    assert desk.states("sleepy") == {"sleepy": "Pending", "ticker": "Running"}
    assert desk.link("sleepy", "sleepy")["state"] == "pending"
    (run.project / "awake").touch()
    assert run.wait(20) == 0
    assert (run.project / "seen").read_text().split() == [str(i) for i in range(50)]


STRICT_NODES = """
    @node
    class Raiser(Drain):
        def process(self, ctx):
            raise KeyError("oops")

    @node
    class Unfit(Drain):
        def setup(self, ctx):
            raise OSError("no model")
"""


@pytest.mark.parametrize(
    ("source", "reader", "words"),
    [
        ("Ticker", "Raiser", "raiser raised KeyError"),
        ("Ticker", "Unfit", "unfit failed: OSError: no model"),
        ('Ticker, config={"padding": 17 << 20}', "Drain", "a write to ticker/out was refused"),
        ('Flood, config={"limit": 100}', 'Drain, config={"pause": 0.01}', "drain/inp dropped"),
    ],
)
def test_strict_fails_at_the_first_fault(desk, source, reader, words):
    wiring = f'b.connect(b.add({source}).output("out"), b.add({reader}).input("inp"))'
    assert words in desk.run_to_end("strict", wiring, STRICT_NODES, "--strict", status=1).stderr


def test_strict_allows_a_newest_reader_to_skip(desk):
    wiring = """
        slow = b.add(Drain, config={"pause": 0.01, "file": "seen"})
        b.connect(b.add(Flood, config={"limit": 1000}).output("out"), slow.input("inp"), delivery_profile="newest")
    """
    seen = (desk.run_to_end("strict", wiring, "", "--strict").project / "seen").read_text().split()
    assert seen[-1] == "999" and len(seen) < 1000


def test_a_call_that_reads_nothing_does_not_stall_a_lossless_link(desk):
    nodes = """
        @node
        class Fickle(Drain):
            calls = 0

            def process(self, ctx):
                self.calls += 1
                time.sleep(0.005)
                if self.calls % 7 == 0:
                    raise OSError("now and then")
                if self.calls != 10:
                    super().process(ctx)
    """
    wiring = """
        reader = b.add(Fickle, config={"file": "seen"})
        b.connect(b.add(Flood, config={"limit": 60}).output("out"), reader.input("inp"), delivery_profile="lossless")
    """
    assert (desk.run_to_end("fickle", wiring, nodes).project / "seen").read_text().split() == list(map(str, range(60)))


def test_a_stuck_lossless_reader_does_not_cost_its_writer_its_teardown(desk):
    nodes = """
        @node
        class Flood(Flood):
            def teardown(self, ctx):
                open("tidied", "w").close()
    """
    wiring = """
        reader = b.add(Drain, config={"pause": 600})
        b.connect(b.add(Flood).output("out"), reader.input("inp"), delivery_profile="lossless")
    """
    run = desk.launch("held", wiring, nodes)
    wait_for(lambda: desk.link("held", "drain")["metrics"]["queued"] == 16, "a full queue")
    desk.call("stop", "held")
    assert (run.project / "tidied").exists()


def test_restarting_a_finished_source_restarts_the_readers_that_followed_it(desk):
    wiring = """
        forward, drain = b.add(Forward), b.add(Drain, config={"file": "seen"})
        b.connect(b.add(Flood, config={"limit": 10}).output("out"), forward.input("inp"))
        b.connect(forward.output("out"), drain.input("inp"))
    """
    dev = desk.launch("again", wiring, command="dev", settle=False)
    for passes in 1, 2:
        wait_for(lambda: set(desk.states("again").values()) == {"Stopped"}, "the finish")
        assert (dev.project / "seen").read_text().split() == passes * list(map(str, range(10)))
        desk.call("restart", "again", "flood")


def test_restarting_a_failed_node_waits_for_its_setup(desk):
    nodes = """
        @node
        class Forward(Forward):
            def setup(self, ctx):
                open("permit").close()
    """
    project = desk.launch("mend", "b.add(Forward)", nodes, settle=False).project
    wait_for(lambda: desk.nodes("mend")["forward"]["restarts"] >= 3, "a long pause")
    (project / "permit").touch()
    desk.call("restart", "mend", "forward")
    assert desk.states("mend") == {"forward": "Running"}
