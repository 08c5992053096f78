"""The advice of `diagnose` is right for the stream at hand, and works when followed."""

import re

import pytest

from support.desk import parse, wait_for

NODES = """
@node(interval_ms=100)
class Ticks:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", {})

@node
class Takes:
    @node.input(delivery_profile="ordered", capacity=2)
    def inp(self): ...

    def process(self, ctx):
        if ctx.inputs.read("inp") is not None:
            self.handle()

    def handle(self): ...

@node
class Sleeps(Takes):
    def handle(self):
        time.sleep(0.45)

@node
class Raises(Takes):
    def handle(self):
        raise KeyError("label")
"""


def wait_finding(desk, stream, code):
    def find():
        found = parse(desk.call("diagnose", "--json", "--stream", stream, status=None).stdout)["findings"]
        return next((finding for finding in found if finding["code"] == code), None)

    return wait_for(find, code)


@pytest.mark.parametrize(
    ("replicas", "words"),
    [(1, r"give the node at least (\d+) `replicas`"), (2, r"`replicas` from 2 to at least (\d+)")],
)
def test_a_slow_readers_limit_counts_its_replicas(desk, replicas, words):
    desk.launch(
        "slow", f"b.connect(b.add(Ticks).output('out'), b.add(Sleeps, replicas={replicas}).input('inp'))", NODES
    )
    wait_for(lambda: desk.link("slow", "sleeps")["metrics"]["dropped"] > 30, "some seconds of drops")
    finding = wait_finding(desk, "slow", "slow_reader")
    # A busy machine changes the rate and the time per call, so the advice is held to those that were measured.
    offered, call_ms = map(float, re.search(r"offered (\S+) bags/s.* at (\S+) ms", finding["message"]).groups())
    limit_ms = float(re.search(r"under (\S+) ms", finding["advice"])[1])
    assert limit_ms == pytest.approx(replicas * 1000 / offered, rel=0.03)
    busy = offered * call_ms / 1000
    assert busy - 0.1 < int(re.search(words, finding["advice"])[1]) < busy + 1.1


def test_the_advised_log_has_a_traceback_from_before_a_save(desk):
    wiring = "b.connect(b.add(Ticks).output('out'), b.add(Raises).input('inp'))"
    desk.launch("porch", wiring, NODES, command="dev")
    desk.wait_logged("porch", "Traceback")
    pid = desk.nodes("porch")["raises"]["pid"]
    desk.write_project("porch", f"{wiring}\nb.add(Ticks, name='added')", NODES)
    wait_for(lambda: desk.states("porch").get("added") == "Running", "the reload")
    assert desk.nodes("porch")["raises"]["pid"] == pid

    command = re.search(r"`tatolab (logs .*?)`", wait_finding(desk, "porch", "node_raising")["advice"])[1]
    assert "Traceback" in desk.call(*command.split()).stdout


@pytest.mark.parametrize(("missing", "near"), [("робот", None), ("lives", None), ("prch", "porch")])
def test_only_another_streams_near_name_is_offered(desk, missing, near):
    desk.launch("porch", "b.add(Ticks)", NODES)
    desk.launch("live", f"b.connect(b.remote_output('{missing}/ticks/out'), b.add(Takes).input('inp'))", NODES)
    advice = wait_finding(desk, "live", "awaiting_remote")["advice"]
    assert re.findall(r"nearest name here is (\w+)", advice) == [near] * bool(near)
