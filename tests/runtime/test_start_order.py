"""How long sources wait for a slow `setup`, and the priority that a node then runs at."""

import os
import resource
from pathlib import Path

import pytest

from support.desk import Desk, wait_for
from support.footage import ffmpeg

NODES = """
@node(setup_timeout_s=SECONDS)
class Model:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    def setup(self, ctx):
        log.info("loading")
        while not os.path.exists("go"):
            time.sleep(0.02)

    def process(self, ctx):
        if bag := ctx.inputs.read("inp"):
            log.info("got", first=bag.get("i", bag.get("position_ns")))
"""
FED = 'b.connect(b.add(Ticker).output("out"), b.add(Model).input("inp"))'


def findings(desk):
    return {finding["code"] for finding in desk.ask("diagnose", "--json", status=None)["findings"]}


def test_sources_start_without_a_node_that_outlasts_its_time_and_it_is_called_stuck(desk):
    desk.launch("slow", FED, NODES.replace("SECONDS", "0.2"), settle=False)
    assert "setup_timeout_s" in desk.wait_logged("slow", "still in `setup` after 0.2 s")["message"]
    wait_for(lambda: desk.states("slow")["ticker"] == "Running", "the source's start")
    assert "node_stuck" in findings(desk)


def test_sources_wait_past_ten_seconds_for_a_node_that_asks_also_in_another_stream(desk):
    reader = 'b.connect(b.remote_output("camera/ticker/out"), b.add(Model).input("inp"))'
    run = desk.launch("slow", reader, NODES.replace("SECONDS", "600"), settle=False)
    desk.launch("camera", 'b.expose(b.add(Ticker).output("out"))', settle=False)
    desk.launch("clock", "b.add(Model)", NODES.replace("SECONDS", "10.5"), settle=False)
    desk.wait_logged("clock", "still in `setup`")
    assert desk.states("camera") == {"ticker": "Pending"}
    codes = desk.ask("diagnose", "--stream", "slow", "--json", status=None)["findings"]
    assert "node_stuck" not in {finding["code"] for finding in codes}
    (run.project / "go").touch()
    assert desk.wait_logged("slow", "got")["attrs"] == {"first": 0}


def test_a_file_waits_for_all_that_is_downstream_while_a_live_source_does_not(desk):
    ffmpeg("-f", "lavfi", "-i", "testsrc=size=64x48:duration=0.2", desk.folder / "clip.mp4")
    wiring = """
        clip, forward = b.add(FileSource, name="clip", config={"path": "../clip.mp4"}), b.add(Forward)
        b.connect(clip.output("video"), forward.input("inp"))
        b.connect(forward.output("out"), b.add(Model).input("inp"))
        b.add(Ticker)
    """
    run = desk.launch("slow", wiring, NODES.replace("SECONDS", "0.2"), settle=False)
    desk.wait_logged("slow", "waits to play until")
    desk.wait_metric("slow", "ticker", "process_calls", lambda calls: calls > 50)
    assert desk.states("slow")["clip"] == "Pending"
    (run.project / "go").touch()
    assert desk.wait_logged("slow", "got")["attrs"] == {"first": 0}


PRIORITY = """
import threading

@node(scheduling="LEVEL", interval_ms=100)
class Urgent:
    def setup(self, ctx):
        threading.Thread(target=time.sleep, args=[600], daemon=True).start()

    def start(self, ctx):
        log.info("started")
"""


def may_raise(level):
    if (child := os.fork()) == 0:
        try:
            os.nice(-10) if level == "high" else os.sched_setscheduler(0, os.SCHED_RR, os.sched_param(10))
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def priorities(desk, level):
    desk.launch("urgent", "b.add(Urgent)", PRIORITY.replace("LEVEL", level))
    desk.wait_logged("urgent", "started")
    threads = [int(task.name) for task in Path(f"/proc/{desk.nodes('urgent')['urgent']['pid']}/task").iterdir()]
    warnings = [record["message"] for record in desk.records("urgent", "--level", "warn")]
    return {(os.sched_getscheduler(each), os.getpriority(os.PRIO_PROCESS, each)) for each in threads}, warnings


@pytest.mark.parametrize("level", ["high", "realtime"])
def test_every_thread_gets_the_priority_where_the_system_allows_it(desk, level):
    nice = os.nice(0)
    raised = (os.SCHED_OTHER, -10) if level == "high" else (os.SCHED_RR, nice)
    found, warnings = priorities(desk, level)
    assert (found, len(warnings)) == (({raised}, 0) if may_raise(level) else ({(os.SCHED_OTHER, nice)}, 1))


@pytest.mark.parametrize(("level", "advice"), [("high", "LimitNICE"), ("realtime", "LimitRTPRIO")])
def test_without_the_privilege_a_warning_says_how_to_get_it(tmp_path, level, advice):
    desk = Desk(tmp_path.resolve(), prefix=["setpriv", "--bounding-set=-sys_nice"] if os.geteuid() == 0 else [])
    try:
        desk.start_runtime()
        for limit in resource.RLIMIT_NICE, resource.RLIMIT_RTPRIO:
            resource.prlimit(desk.runtime.pid, limit, (0, 0))
        found, [warning] = priorities(desk, level)
        assert found == {(os.SCHED_OTHER, os.nice(0))}
        assert advice in warning
    finally:
        desk.close()
