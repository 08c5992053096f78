"""A node that runs as several processes."""

import os
import signal

from support.desk import is_alive, open_files, wait_at_rest, wait_for, wakeups_during

NODES = """
@node
class Work(Forward):
    '''Is slow for some bags, writes none or two for others, and waits at a bag while a file is named after it.'''

    def process(self, ctx):
        if (bag := ctx.inputs.read("inp")) is None:
            return
        if os.path.exists(hold := f"hold-{bag['i']}"):
            log.info("holding", pid=os.getpid())
            while os.path.exists(hold):
                time.sleep(0.01)
        time.sleep(0.004 * (bag["i"] % 4))
        if bag["i"] % 7 == 6:
            raise ValueError("a seventh")
        for _ in range(bag["i"] % 3):
            ctx.outputs.write("out", bag)
"""
CHAIN = """
source, work = b.add(SOURCE, config={"limit": LIMIT}), b.add(Work, replicas=3)
b.connect(source.output("out"), work.input("inp"), delivery_profile="lossless")
b.connect(work.output("out"), b.add(Drain, config={"file": "seen"}).input("inp"), delivery_profile="lossless")
"""


def chain(limit=None, source="Flood"):
    return CHAIN.replace("LIMIT", str(limit)).replace("SOURCE", source)


def expected(numbers):
    return [i for i in numbers if i % 7 != 6 for _ in range(i % 3)]


def seen(project):
    return [int(word) for word in (project / "seen").read_text().split()]


def hold(desk, number):
    (desk.folder / "pool").mkdir(exist_ok=True)
    (desk.folder / f"pool/hold-{number}").touch()
    return desk.folder / f"pool/hold-{number}"


def test_results_leave_in_order_however_many_each_bag_has(desk):
    done = desk.run_to_end("pool", chain(200), NODES)
    assert seen(done.project) == expected(range(200))
    assert [record["message"] for record in done.records].count("finished") == 3


def test_the_graph_has_one_node_whose_counts_are_its_replicas_together(desk):
    run = desk.launch("pool", chain(42), NODES, command="dev", settle=False)
    wait_for(lambda: set(desk.states("pool").values()) == {"Stopped"}, "the end")
    work = desk.nodes("pool")["work"]
    calls = [replica["metrics"]["process_calls"] for replica in work["replicas"]]
    assert (len(calls), sum(calls), work["metrics"]["process_calls"], work["metrics"]["process_errors"]) == (
        3,
        42,
        42,
        6,
    )
    assert all(calls)
    assert "a seventh" in work["last_exception"]
    assert work["metrics"]["sent_bags_by_output_port"] == {"out": len(expected(range(42)))}
    assert (len(desk.graph("pool")["links"]), work["metrics"]["lost_with_replicas"]) == (2, 0)

    desk.call("restart", "pool", "flood")
    wait_for(lambda: len(seen(run.project)) == 2 * len(expected(range(42))), "the second pass")
    assert seen(run.project) == 2 * expected(range(42))


def test_a_replica_that_dies_costs_its_one_bag_which_is_counted(desk):
    held = hold(desk, 20)
    run = desk.launch("pool", chain(100), NODES, command="dev", settle=False)
    pid = desk.wait_logged("pool", "holding")["attrs"]["pid"]
    # The others run ahead, but only so far.
    wait_for(lambda: desk.link("pool", "work")["metrics"]["received"] == 20 + 3 * 8, "the limit")
    assert desk.nodes("pool")["work"]["state"] == "Running"
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: set(desk.states("pool").values()) == {"Stopped"}, "the end")
    held.unlink()
    assert seen(run.project) == expected(i for i in range(100) if i != 20)
    assert desk.nodes("pool")["work"]["metrics"]["lost_with_replicas"] == 1
    assert desk.link("pool", "work")["metrics"]["received"] == 100
    assert "replica" in desk.wait_logged("pool", "SIGKILL")["message"]


def test_a_dispatcher_that_dies_keeps_its_replicas_and_the_order(desk):
    held = hold(desk, 20)
    run = desk.launch("pool", chain(100), NODES, command="dev", settle=False)
    wait_for(lambda: desk.link("pool", "work")["metrics"]["received"] == 44, "the limit")
    wait_for(lambda: desk.nodes("pool")["work"]["metrics"]["process_calls"] == 43, "the others' calls")
    before = desk.nodes("pool")["work"]
    with desk.suspended(desk.nodes("pool")["flood"]["pid"]):  # which a node in Error would not hold back
        os.kill(before["pid"], signal.SIGKILL)
        desk.wait_logged("pool", "after it failed")
    assert [each["pid"] for each in desk.nodes("pool")["work"]["replicas"]] == [r["pid"] for r in before["replicas"]]
    held.unlink()
    wait_for(lambda: set(desk.states("pool").values()) == {"Stopped"}, "the end")
    assert seen(run.project) == expected([*range(20), *range(44, 100)])
    assert desk.nodes("pool")["work"]["metrics"]["lost_with_replicas"] == len(expected(range(20, 44)))


def test_a_replica_sees_each_bag_as_one_process_would(desk):
    nodes = """
        import asyncio

        @node
        class Look:
            @node.input(delivery_profile="lossless")
            def video(self): ...

            @node.input(delivery_profile="lossless")
            def ticks(self): ...

            @node.output()
            def out(self): ...

            async def process(self, ctx):
                bag, source = ctx.inputs.read_from_inbound_link("video")
                tick, stamp = ctx.inputs.read_with_timestamp("ticks")
                assert (bag is None) != (tick is None) or ctx.inputs.finished("ticks")
                await asyncio.sleep(0.005)
                if bag:
                    assert ctx.inputs.inbound_link_names("video") == ["left/out", "right/out"]
                    ctx.outputs.write("out", bag | {"source": source})
                if tick:
                    ctx.outputs.write("out", {"stamp": stamp})

            def stop(self, ctx):
                ctx.outputs.write("out", {"last": ctx.inputs.finished("video")})

        @node(interval_ms=1)
        class Few(Noise):
            def process(self, ctx):
                super().process(ctx)
                if self.index == 10:
                    ctx.finish()

        @node
        class Check(Drain):
            def process(self, ctx):
                bag, stamp = ctx.inputs.read_with_timestamp("inp")
                if "source" in bag:
                    with VideoFrame.from_bag(bag).cpu() as pixels:
                        assert (pixels == pattern(bag["i"], 32, 24)).all()
                log.info("got", what=bag.get("source") or bag.get("last") or bag["stamp"] == stamp and "stamp")
    """
    wiring = """
        look = b.add(Look, replicas=2)
        for name in "left", "right":
            b.connect(b.add(Few, name=name).output("out"), look.input("video"))
        b.connect(b.add(Ticker, config={"limit": 5}).output("out"), look.input("ticks"))
        b.connect(look.output("out"), b.add(Check).input("inp"), delivery_profile="lossless")
    """
    done = desk.run_to_end("pool", wiring, nodes, "--strict")
    got = [record["attrs"]["what"] for record in done.records if record["message"] == "got"]
    assert [got.count(what) for what in ("left/out", "right/out", "stamp", True)] == [10, 10, 5, 2]


def test_the_node_is_in_error_only_while_all_its_replicas_are(desk):
    nodes = """
        @node
        class Picky(Forward):
            def setup(self, ctx):
                os.remove("permit")
    """
    wiring = 'b.connect(b.add(Ticker).output("out"), b.add(Picky, replicas=2).input("inp"))'
    run = desk.launch("pool", wiring, nodes, settle=False)
    desk.wait_reason("pool", "picky", "FileNotFoundError")
    (run.project / "permit").touch()
    desk.wait_running("pool")
    desk.wait_flowing("pool", "picky")
    assert sorted(each["state"] for each in desk.nodes("pool")["picky"]["replicas"]) == ["Error", "Running"]


def test_idle_replicas_do_not_wake_and_a_stop_or_restart_leaves_nothing(desk):
    descriptors = len(open_files(desk.runtime.pid))
    desk.launch("pool", "b.add(Work, replicas=2)", NODES)

    def pids():
        work = desk.nodes("pool")["work"]
        return [work["pid"], *(replica["pid"] for replica in work["replicas"])]

    first = pids()
    wait_at_rest(*first)
    assert wakeups_during(0.5, *first) == 0
    desk.call("restart", "pool", "work")
    second = pids()
    assert all(second)
    assert not any(map(is_alive, first))
    desk.call("stop", "pool")
    assert not any(map(is_alive, second))
    wait_for(lambda: len(open_files(desk.runtime.pid)) <= descriptors, "the runtime's descriptors to be closed")


def test_the_node_finishes_when_all_its_replicas_have(desk):
    nodes = """
        @node
        class Once(Forward):
            def process(self, ctx):
                super().process(ctx)
                ctx.finish()
    """
    run = desk.launch("pool", chain(source="Ticker").replace("Work", "Once"), nodes, settle=False)
    wait_for(lambda: desk.states("pool")["drain"] == "Stopped", "the end")
    assert seen(run.project) == [0, 1, 2]
    assert desk.nodes("pool")["once"]["metrics"]["lost_with_replicas"] == 0


def test_nodes_that_cannot_be_shared_are_refused(desk):
    nodes = """
        @node(concurrency=2)
        class Both(Forward):
            async def process(self, ctx): ...
    """
    refusals = {
        "Ticker, replicas=2": "reactive",
        "H264Encoder, replicas=2": "built-in",
        "Both, replicas=2": "concurrency",
        "Forward, replicas=0": "from 1 to 64",
        "Forward, replicas=2.0": "int",
    }
    for arguments, words in refusals.items():
        assert words in desk.refusal("run", cwd=desk.write_project("pool", f"b.add({arguments})", nodes))
