"""Delivery profiles, counters, and links between streams."""

import os
import signal

from support.desk import wait_at_rest, wait_for, wait_without_timer, wakeups_during
from support.footage import ffmpeg

READER = 'b.connect(b.remote_output("{}"), b.add(Drain, config={{"file": "seen"}}).input("inp"), capacity=2000)'
EXPOSED = 'b.expose(b.add(Ticker).output("out"))'


def numbers(path):
    return [int(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def adds_up(metrics):
    return metrics["sent"] == metrics["received"] + metrics["dropped"] + metrics["queued"]


def test_each_profile_treats_a_suspended_reader_as_it_says(desk):
    wiring = """
        fast, held = b.add(Ticker, name="fast"), b.add(Ticker, name="held")
        for name, source, capacity in ("newest", fast, 1), ("ordered", fast, 5), ("lossless", held, 7):
            reader = b.add(Drain, name=name, config={"file": name})
            b.connect(source.output("out"), reader.input("inp"), delivery_profile=name, capacity=capacity)
    """
    project = desk.launch("profiles", wiring).project
    readers = ("newest", "ordered", "lossless")

    def counts():
        return {link["target"]["node"]: link["metrics"] for link in desk.graph("profiles")["links"]}

    with desk.suspended(*(desk.nodes("profiles")[name]["pid"] for name in readers)):
        wait_for(lambda: counts()["ordered"]["dropped"] > 30 and counts()["lossless"]["queued"] == 7, "full queues")
        stalled = counts()
        assert [stalled[name]["queued"] for name in readers] == [1, 5, 7]
        assert all(map(adds_up, stalled.values()))
        wait_for(lambda: counts()["ordered"]["sent"] > stalled["ordered"]["sent"] + 20, "more bags")
        assert counts()["lossless"]["sent"] == stalled["lossless"]["sent"]
    for name in readers:
        desk.wait_flowing("profiles", name, 20)
        seen = numbers(project / name)
        assert seen == sorted(set(seen))
        assert (seen == list(range(len(seen)))) == (name == "lossless")


def test_a_lossless_writer_goes_on_while_its_reader_has_failed(desk):
    nodes = """
        @node
        class Unfit:
            @node.input(delivery_profile="lossless")
            def inp(self): ...

            def setup(self, ctx):
                raise OSError("no model")
    """
    desk.launch("unfit", 'b.connect(b.add(Ticker).output("out"), b.add(Unfit).input("inp"))', nodes, settle=False)
    wait_for(lambda: desk.link("unfit", "unfit")["metrics"]["dropped"] > 20, "drops")
    link = desk.link("unfit", "unfit")
    assert (link["state"], link["error_reason"]) == ("error", "unfit failed: OSError: no model")
    assert adds_up(link["metrics"])


def test_latency_and_call_times_are_measured(desk):
    desk.launch("timed", 'b.connect(b.add(Ticker).output("out"), b.add(Drain, config={"pause": 0.05}).input("inp"))')
    desk.wait_flowing("timed", "drain", 5)
    calls = desk.nodes("timed")["drain"]["metrics"]["process_time_ns"]
    latency = desk.link("timed", "drain")["metrics"]["latency_ns"]
    assert 0.93 * 50e6 <= calls["p50"] <= calls["p99"] <= calls["max"]
    # A bag waits for at least the rest of the call before it.
    assert 20e6 <= latency["p50"] <= latency["p99"] <= latency["max"]


def test_a_remote_link_says_what_it_waits_for(desk):
    desk.launch("origin", 'b.add(Ticker, name="quiet")\n' + EXPOSED)
    wiring = """
        for address in ("absent/a/b", "origin/quiet/out", "origin/ticker/oot", "garage/origin/ticker/out",
                        "Desk/Origin/Ticker/Out"):
            b.connect(b.remote_output(address), b.add(Drain).input("inp"))
    """
    desk.launch("reader", wiring)
    *waiting, wired = desk.graph("reader")["links"]
    assert {link["state"] for link in waiting} == {"awaiting_remote"}
    expected = {
        "not_running": "not running",
        "not_exposed": "not exposed",
        "no_port": "no such output",
        "not_joined": "garage",
    }
    for link, (code, words) in zip(waiting, expected.items(), strict=True):
        assert link["awaiting_remote_code"] == code and words in link["awaiting_remote_reason"]
    assert "Its outputs: out" in waiting[2]["awaiting_remote_reason"]
    assert (wired["state"], wired["source"]) == ("wired", {"stream": "origin", "node": "ticker", "port": "out"})
    assert desk.graph("origin")["links"] == []


def test_a_remote_link_keeps_its_id_and_counts_through_its_sources_lives(desk):
    project = desk.launch("reader", READER.format("origin/ticker/out")).project
    first = desk.link("reader", "drain")
    assert first["capacity"] == 1024
    for lives in (1, 2):
        desk.run_to_end("origin", 'b.expose(b.add(Flood, name="ticker", config={"limit": 500}).output("out"))')
        wait_for(lambda: len(numbers(project / "seen")) == 500 * lives, "every bag")  # noqa: B023
    link = desk.link("reader", "drain")
    assert numbers(project / "seen") == 2 * list(range(500))
    assert (link["id"], link["state"]) == (first["id"], "awaiting_remote")
    assert [link["metrics"][key] for key in ("sent", "received", "dropped", "queued")] == [1000, 1000, 0, 0]


def test_taking_exposure_away_cuts_the_flow_and_giving_it_back_restores_it(desk):
    desk.launch("origin", EXPOSED + '\nb.connect(b.remote_output("origin/ticker/out"), b.add(Drain).input("inp"))')
    desk.launch("reader", READER.format("origin/ticker/out"))
    desk.wait_flowing("reader", "drain")
    desk.call("expose", "origin", "ticker", "out", "--remove")
    cut = wait_for(lambda: (link := desk.link("reader", "drain"))["metrics"]["queued"] == 0 and link, "an empty queue")
    assert cut["awaiting_remote_code"] == "not_exposed" and desk.graph("origin")["exposed"] == []

    desk.call("expose", "Origin", "Ticker", "out", "--public")
    assert desk.graph("origin")["exposed"] == [{"node": "ticker", "port": "out", "level": "public"}]
    desk.wait_flowing("reader", "drain")
    assert desk.link("reader", "drain")["metrics"]["dropped"] == 0


def test_what_a_link_lost_is_logged_when_its_counters_go(desk):
    wiring = 'b.connect(b.add(Ticker).output("out"), b.add(Drain, config={"pause": 0.05}).input("inp"), capacity=2)'
    run = desk.launch("lossy", wiring)
    wait_for(lambda: desk.link("lossy", "drain")["metrics"]["dropped"], "a drop")
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == 0
    assert "drain/inp dropped" in run.transcript.read_text()


def test_nodes_without_input_use_no_processor(desk):
    wiring = 'for _ in range(10):\n    b.connect(b.remote_output("absent/a/b"), b.add(Drain).input("inp"))'
    run = desk.launch("idle", wiring)
    pids = [node["pid"] for node in desk.nodes("idle").values()] + [desk.runtime.pid]
    # No bag or frame was ever made, so no timer is set to give memory back.
    wait_without_timer(desk.runtime.pid)
    wait_at_rest(*pids, run.pid)
    assert wakeups_during(1, *pids) == 0


def test_frames_stay_valid_for_loops_that_read_many(desk):
    nodes = """
        @node(interval_ms=0)
        class Clip(Noise):
            def process(self, ctx):
                for _ in range(ctx.config["frames"]):
                    super().process(ctx)
                ctx.finish()

        def is_exact(bag):
            with VideoFrame.from_bag(bag).cpu() as pixels:
                return bool((pixels == pattern(bag["i"], 32, 24)).all())

        @node
        class Greedy(Drain):
            def process(self, ctx):
                exact = 0
                while exact < 600:
                    if bag := ctx.inputs.read("inp"):
                        exact += is_exact(bag)
                log.info("greedy", exact=exact)

        @node(execution="manual")
        class Batch(Drain):
            def start(self, ctx):
                exact = 0
                while exact < 600:
                    bags = ctx.inputs.read_all("inp")
                    time.sleep(0.01)
                    exact += sum(map(is_exact, bags))
                log.info("batch", exact=exact)
                ctx.finish()
    """
    wiring = """
        for reader in Greedy, Batch:
            clip = b.add(Clip, config={"frames": 600})
            b.connect(clip.output("out"), b.add(reader).input("inp"), delivery_profile="lossless")
    """
    records = desk.run_to_end("many", wiring, nodes, "--strict").records
    assert {r["message"]: r["attrs"] for r in records if r["source"] == "python"} == {
        "greedy": {"exact": 600},
        "batch": {"exact": 600},
    }


def test_frames_queued_for_another_stream_outlast_their_source(desk):
    wiring = 'b.connect(b.remote_output("origin/noise/out"), b.add(Drain, config={"file": "seen"}).input("inp"))'
    project = desk.launch("reader", wiring).project
    with desk.suspended(desk.nodes("reader")["drain"]["pid"]):
        desk.launch("origin", 'b.expose(b.add(Noise).output("out"))')
        wait_for(lambda: desk.link("reader", "drain")["metrics"]["dropped"], "a full queue")
        desk.call("restart", "origin", "noise")
        desk.call("stop", "origin")
        # This one would take over every slot that is free.
        desk.launch("other", 'b.connect(b.add(Noise).output("out"), b.add(Drain, config={"pause": 9}).input("inp"))')
        wait_for(lambda: desk.link("other", "drain")["metrics"]["dropped"], "17 new frames")
        os.kill(desk.nodes("other")["drain"]["pid"], signal.SIGKILL)
    wait_for(lambda: len(numbers(project / "seen")) == 16, "the whole queue")


def test_a_newest_input_keeps_a_capacity_that_it_names_when_its_link_becomes_lossless(desk):
    nodes = """
        @node
        class Latest:
            @node.input(delivery_profile="newest", capacity=1)
            def inp(self): ...
    """
    ffmpeg("-f", "lavfi", "-i", "testsrc=size=64x48:duration=1", desk.folder / "clip.mp4")
    wiring = """
        clip = b.add(FileSource, config={"path": "../clip.mp4", "realtime": False})
        b.connect(clip.output("video"), b.add(Latest).input("inp"))
    """
    desk.launch("fast", wiring, nodes)
    link = desk.link("fast", "latest")
    assert (link["delivery_profile"], link["capacity"]) == ("lossless", 1)
