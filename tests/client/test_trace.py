"""`tatolab trace`."""

import json

import pytest

from support.desk import Desk

NODES = """
import asyncio, threading

@node(interval_ms=200)
class Source:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", {})

@node
class Step:
    @node.input(delivery_profile="ordered", capacity=64)
    def inp(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", ctx.inputs.read("inp"))

@node
class Slow(Step):
    def process(self, ctx):
        bag = ctx.inputs.read("inp")
        time.sleep(0.03)
        ctx.outputs.write("out", bag, timestamp_ns=7)

@node(concurrency=4)
class Awaits(Step):
    async def process(self, ctx):
        bag = ctx.inputs.read("inp")
        await asyncio.sleep(0.3)
        ctx.outputs.write("out", bag)

@node
class Spawns(Step):
    def process(self, ctx):
        ctx.spawn(self.later(ctx, ctx.inputs.read("inp")))

    async def later(self, ctx, bag):
        await asyncio.sleep(0.02)
        ctx.outputs.write("out", bag)

@node(execution="manual")
class Threaded(Step):
    process = None

    def start(self, ctx):
        threading.Thread(target=self.work, args=[ctx], daemon=True).start()

    def work(self, ctx):
        while True:
            if (bag := ctx.inputs.read("inp")) is not None:
                ctx.outputs.write("out", bag)
            time.sleep(0.02)

@node
class Starts(Slow):
    def start(self, ctx):
        ctx.outputs.write("out", {})

@node(interval_ms=100)
class Floods(Source):
    def process(self, ctx):
        for _ in range(5000):
            super().process(ctx)

def chain(b, last, *steps):
    for step in steps:
        b.connect(last, step.input("inp"))
        last = step.output("out")
    return last
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("trace").resolve())
    try:
        desk.start_runtime()
        steps = "b.add(Slow, replicas=2), b.add(Awaits), b.add(Spawns), b.add(Threaded)"
        desk.launch("first", f"b.expose(chain(b, b.add(Source).output('out'), {steps}))", NODES)
        desk.launch("second", "chain(b, b.remote_output('first/threaded/out'), b.add(Step))", NODES)
        yield desk
    finally:
        desk.close()


def traces(desk, channel, *flags, count=3):
    found = desk.ask("trace", channel, "--count", count, "--window", 40, "--json", *flags)["traces"]
    assert len(found) == count
    for trace in found:
        assert sum(hop["wait_ns"] + hop["work_ns"] for hop in trace["hops"]) == trace["total_ns"]
        assert all(hop["wait_ns"] >= 0 and hop["work_ns"] >= 0 for hop in trace["hops"])
    return found


def test_it_follows_a_bag_through_replicas_async_calls_threads_and_streams(desk):
    for trace in traces(desk, "second/step/out", "--attach"):
        hops = {f"{hop['stream']}/{hop['node']}": hop for hop in trace["hops"]}
        assert list(hops) == [
            *(f"first/{name}" for name in ("source", "slow", "awaits", "spawns", "threaded")),
            "second/step",
        ]
        assert "truncated" not in trace
        assert hops["first/slow"]["replica"] in (1, 2) and hops["first/slow"]["work_ns"] >= 30e6
        assert hops["first/awaits"]["work_ns"] >= 300e6 and hops["first/spawns"]["work_ns"] >= 20e6


def test_the_waterfall_and_the_file_for_perfetto_have_each_hop(desk):
    text = desk.call("trace", "first/awaits/out", "--count", 1, "--window", 40).stdout
    assert [line.split()[0] for line in text.splitlines()[1:]] == ["first/source", "first/slow", "first/awaits"]
    found = traces(desk, "first/awaits/out", "--perfetto", "trace.json")
    slices = [
        event for event in json.loads((desk.folder / "trace.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert [event["name"] for event in slices if event["cat"] == "work"] == ["source", "slow", "awaits"] * 3
    assert sum(event["dur"] for event in slices) == pytest.approx(sum(trace["total_ns"] for trace in found) / 1000)
    assert "cannot write" in desk.refusal("trace", "first/awaits/out", "--count", 1, "--perfetto", "absent/trace.json")


def test_it_says_where_a_hop_is_no_longer_known(desk):
    wiring = "b.connect(b.add(Floods).output('out'), b.add(Slow).input('inp'), capacity=4000)"
    child = desk.launch("flood", wiring, NODES)
    desk.wait_flowing("flood", "slow", 10)
    for trace in traces(desk, "flood/slow/out", "--attach"):
        assert [hop["node"] for hop in trace["hops"]] == ["slow"]
        assert trace["truncated"]["code"] == "overwritten" and "flood/floods" in trace["truncated"]["message"]
    child.terminate()


def test_it_goes_round_a_cycle_once(desk):
    child = desk.launch("ring", "first = b.add(Starts)\nchain(b, first.output('out'), b.add(Step), first)", NODES)
    desk.wait_flowing("ring", "starts")
    for trace in traces(desk, "ring/step/out"):
        assert [hop["node"] for hop in trace["hops"]] == ["starts", "step"] and trace["truncated"]["code"] == "cycle"
    child.terminate()


def test_a_wait_for_a_lossless_reader_is_no_work(desk):
    wiring = """
        step, slow = b.add(Step), b.add(Slow)
        b.connect(b.add(Floods).output("out"), step.input("inp"), delivery_profile="lossless")
        b.connect(step.output("out"), slow.input("inp"), delivery_profile="lossless", capacity=1)
    """
    child = desk.launch("held", wiring, NODES)
    desk.wait_flowing("held", "slow", 10)
    found = traces(desk, "held/step/out", count=9)
    assert min(trace["hops"][-1]["work_ns"] for trace in found) < 10e6
    child.kill()
