"""`/metrics`: Prometheus's client parses it, and it says what `graph` says."""

import os
import re
import signal

from prometheus_client.parser import text_string_to_metric_families

from support.desk import PATIENCE, REPOSITORY, wait_for
from support.nats import Server
from support.ui import Ui

NODES = """
@node
class Burst:
    @node.output()
    def out(self): ...

    @node.output()
    def unread(self): ...

    def start(self, ctx):
        for index in range(100):
            ctx.outputs.write("out", {"i": index}, timestamp_ns=time.monotonic_ns() + 3600 * 10**9)
        ctx.outputs.write("out", {"too much": bytes(17 << 20)})

@node
class Picky:
    @node.input(delivery_profile="ordered", capacity=128)
    def inp(self): ...

    def process(self, ctx):
        if (bag := ctx.inputs.read("inp")) and bag["i"] % 10 == 0:
            raise ValueError("round")

@node
class Stuck:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    def process(self, ctx):
        ctx.inputs.read("inp")
        while not os.path.exists("go"):
            time.sleep(0.05)
"""
WIRING = """
out = b.add(Burst).output("out")
b.connect(out, b.add(Picky).input("inp"))
b.connect(out, b.add(Stuck).input("inp"))
drain = b.add(Drain).input("inp")
b.connect(b.remote_output("absent/camera/video"), drain)
b.connect(b.remote_output("barn/absent/camera/video"), drain)
"""
# Between two looks at a still stream, only these change, and they only grow.
CLOCKS = "tatolab_node_current_call_seconds", "tatolab_link_last_sent_age_seconds"
CLOCKS += "tatolab_node_cpu_seconds_total", "tatolab_node_memory_bytes"


def key(name, **labels):
    return f"tatolab_{name}", frozenset(labels.items())


def families(ui):
    return list(text_string_to_metric_families(ui.get("/metrics").body.decode()))


def scrape(ui):
    samples = [sample for family in families(ui) for sample in family.samples]
    series = {(sample.name, frozenset(sample.labels.items())): sample.value for sample in samples}
    assert len(series) == len(samples), "a series is there twice"
    return series


def states(name, words, current, labels):
    assert current in words.split()
    return {key(name, **labels, state=word): word == current for word in words.split()}


def percentiles(name, times, labels):
    ranks = {"p50": "50", "p99": "99", "max": "100"}
    return {key(name, **labels, percentile=ranks[rank]): ns / 10**9 for rank, ns in times.items()}


def of_node(stream, node):
    labels, parts = {"stream": stream, "node": node["name"]}, node["components"]
    metrics = dict(parts["metrics"])
    del metrics["frames_dropped"], metrics["dropped_bags_by_link"]  # the links have them
    series = states("node_state", "Pending Running Stopped Error", parts["state"], labels)
    series |= percentiles("node_process_time_seconds", metrics.pop("process_time_ns"), labels)
    series[key("node_restarts_total", **labels)] = parts["restarts"]
    series[key("node_current_call_seconds", **labels)] = (metrics.pop("current_call_ns") or 0) / 10**9
    series[key("node_cpu_seconds_total", **labels)] = metrics.pop("cpu_time_ns") / 10**9
    series[key("node_memory_bytes", **labels)] = metrics.pop("memory_bytes")
    series[key("node_frames_held", **labels)] = metrics.pop("frames_held")
    for name in "process_calls", "process_errors", "lost_at_source", "missed_ticks":
        series[key(f"node_{name}_total", **labels)] = metrics.pop(name)
    for name in "sent_bags", "refused_bags":
        for port, count in metrics.pop(f"{name}_by_output_port").items():
            series[key(f"output_{name}_total", **labels, port=port)] = count
    assert not metrics, "`graph` has a figure that /metrics lacks"
    return series


def of_link(stream, link):
    labels = {"stream": stream, **link["target"]} | {f"source_{part}": name for part, name in link["source"].items()}
    metrics = dict(link["metrics"])
    series = states("link_state", "pending wired awaiting_remote error", link["state"], labels)
    series |= percentiles("link_latency_seconds", metrics.pop("latency_ns"), labels)
    series[key("link_info", **labels, delivery_profile=link["delivery_profile"])] = 1
    series[key("link_capacity_bags", **labels)] = link["capacity"]
    series[key("link_queued_bags", **labels)] = metrics.pop("queued")
    for name in "sent", "received", "dropped":
        series[key(f"link_{name}_bags_total", **labels)] = metrics.pop(name)
    for name in "capture_age", "last_sent_age":
        if (ns := metrics.pop(f"{name}_ns")) is not None:
            series[key(f"link_{name}_seconds", **labels)] = ns / 10**9
    if network := link.get("network"):
        series[key("link_network_lost_bags_total", **labels)] = network["lost"]
        series[key("link_network_uncounted_gaps_total", **labels)] = network["uncounted_gaps"]
        series[key("link_network_received_bytes_total", **labels)] = network["bytes"]
    assert not metrics, "`graph` has a figure that /metrics lacks"
    return series


def of_graph(graph):
    stream = graph["stream"]
    series = states("stream_state", "attached kept stopped failed", "attached", {"stream": stream})
    series[key("runtime_up")] = 1
    series[key("stream_lost_log_records_total", stream=stream)] = graph["log"]["records_lost"]
    for node in graph["nodes"]:
        series |= of_node(stream, node)
    for link in graph["links"]:
        series |= of_link(stream, link)
    return series


def steady(series):
    return {each: None if each[0] in CLOCKS else value for each, value in series.items()}


def scrape_when_still(desk, ui, stream):
    """The series, once they are known to agree with `graph` just before and just after."""

    def look():
        before, series, after = of_graph(desk.graph(stream)), scrape(ui), of_graph(desk.graph(stream))
        return steady(before) == steady(after) and (before, series, after)

    before, series, after = wait_for(look, "a still moment")
    assert steady(series) == steady(before)
    for each, value in series.items():
        assert before[each] <= value <= after[each], each
    return series


def run_until_still(desk):
    def is_still():
        nodes = desk.nodes("porch")
        picky, stuck = nodes["picky"]["metrics"], nodes["stuck"]["metrics"]
        is_done = desk.link("porch", "picky")["metrics"]["received"] == 100 and picky["process_errors"] == 10
        is_done &= nodes["burst"]["metrics"]["refused_bags_by_output_port"]["out"] == 1
        return is_done and stuck["current_call_ns"] and desk.link("porch", "stuck")["metrics"]["received"]

    run = desk.launch("porch", WIRING, NODES)
    wait_for(is_still, "the burst's end")
    return run


def end(run):
    (run.project / "go").touch()
    run.terminate()
    run.wait(PATIENCE)
    (run.project / "go").unlink()


def test_the_series_agree_with_graph_and_are_the_same_after_a_new_load(desk):
    ui, run = Ui(desk), run_until_still(desk)
    os.kill(desk.nodes("porch")["drain"]["pid"], signal.SIGKILL)
    wait_for(lambda: desk.nodes("porch")["drain"]["restarts"], "the restart")
    desk.wait_running("porch")

    series = scrape_when_still(desk, ui, "porch")
    link = {"stream": "porch", "port": "inp", "source_node": "burst", "source_port": "out"}
    assert series[key("output_sent_bags_total", stream="porch", node="burst", port="out")] == 100
    assert series[key("link_dropped_bags_total", node="stuck", **link)] >= 83
    assert -3600 <= series[key("link_capture_age_seconds", node="picky", **link)] < -3000
    assert series[key("node_restarts_total", stream="porch", node="drain")] == 1

    end(run)
    run = run_until_still(desk)
    assert scrape(ui).keys() == series.keys()
    end(run)


def test_two_spellings_of_one_link_are_one_series(desk):
    wiring = """
    drain = b.add(Drain).input("inp")
    b.connect(b.remote_output("absent/camera/video"), drain)
    b.connect(b.remote_output("barn/absent/camera/video"), drain)
    """
    desk.launch("twice", wiring)
    # A load refuses such a pair, but a machine may take that name later.
    desk.env["TATOLAB_MACHINE"] = "barn"
    with Server(desk.folder / "server") as server:
        desk.call("join", server.url)
    series = scrape(Ui(desk))
    assert [value for (name, _), value in series.items() if name == "tatolab_link_capacity_bags"] == [32]
    assert [value for (name, _), value in series.items() if name == "tatolab_link_info"] == [1]


def test_with_no_runtime_every_family_is_declared_as_in_the_manual(bare_desk):
    ui = Ui(bare_desk)
    assert scrape(ui) == {key("runtime_up"): 0}
    assert ui.get("/metrics").headers["Content-Type"].startswith("text/plain; version=0.0.4")
    assert ui.get("/metrics", {"Authorization": None}).status == 401

    assert all(family.documentation for family in families(ui))
    declared = re.findall(r"^# TYPE (\w+) (\w+)$", ui.get("/metrics").body.decode(), re.M)
    manual = (REPOSITORY / "docs/reference/inspector.md").read_text()
    assert declared == re.findall(r"^\| `(tatolab_\w+)\S*` \| (\w+) \|", manual, re.M)
    assert set(re.findall(r"\btatolab_\w+", manual)) == {name for name, _ in declared}
