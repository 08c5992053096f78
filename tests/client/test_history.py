"""`tatolab history`."""

import os
import textwrap
import time

from support.desk import wait_for, wait_without_timer, wakeups_during

NODES = """
@node(interval_ms=10)
class Ticks:
    n = 0

    @node.output()
    def out(self): ...

    def process(self, ctx):
        self.n += 1
        ctx.outputs.write("out", {"n": self.n})
        if self.n == 200:
            ctx.finish()

@node
class Obeys:
    @node.input(delivery_profile="ordered", capacity=4)
    def inp(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        bag = ctx.inputs.read("inp")
        if bag.get("n") == 20:
            time.sleep(1.2)
        if "raise" in bag:
            raise ValueError("asked to")
        if "crash" in bag:
            os._exit(3)
        if "hold" in bag:
            self.held = b"x" * (64 << 20)
            while time.process_time() < bag["hold"]:
                pass
"""


def series(desk, stream, name, *flags):
    history = desk.ask("history", "--stream", stream, "--json", *flags)
    return next(
        part["series"] for part in history["nodes"] + history["links"] if name in (part.get("name"), part.get("target"))
    )


def total(rows, key):
    return sum(row[key] for row in rows)


def test_the_rows_add_up_to_the_counters_and_show_a_stall(desk):
    desk.launch(
        "past", "b.connect(b.add(Ticks).output('out'), b.add(Obeys).input('inp'))", NODES, command="dev", settle=False
    )
    wait_for(lambda: set(desk.states("past").values()) == {"Stopped"}, "the end")
    link, calls = series(desk, "past", "obeys/inp"), series(desk, "past", "obeys")
    metrics = desk.link("past", "obeys")["metrics"]
    assert [total(link, key) for key in ("sent", "received", "dropped")] == [
        200,
        metrics["received"],
        metrics["dropped"],
    ]
    assert metrics["dropped"] > 0 and link[-1]["queued"] == 0
    assert total(calls, "calls") == desk.nodes("past")["obeys"]["metrics"]["process_calls"]
    assert max(row["longest_call_ns"] for row in calls) >= 1.2e9 and total(calls, "busy_ns") >= 1.2e9
    times = [row["at_ns"] for row in link]
    assert times == sorted(set(times)) and len(times) >= 2 and all(at % 10**9 == 0 for at in times)
    text = desk.call("history", "--stream", "past").stdout
    assert "ticks/out -> obeys/inp" in text and "longest call" in text and "█" in text


def test_it_outlasts_a_crash_and_a_reload(desk):
    desk.call("run", "-d", cwd=desk.write_project("past", "b.add(Obeys)", NODES))
    for bag in '{"raise": 1}', '{"hold": 0.8}', "{}":
        desk.call("send", "past/obeys/inp", bag)
    desk.wait_metric("past", "obeys", "process_calls", lambda calls: calls == 3)
    metrics = desk.nodes("past")["obeys"]["metrics"]
    assert metrics["cpu_time_ns"] >= 0.8e9 and metrics["memory_bytes"] >= 64 << 20
    assert series(desk, "past", "obeys")[-1]["private_bytes"] >= 64 << 20
    desk.call("send", "past/obeys/inp", '{"crash": 1}')
    wait_for(lambda: desk.nodes("past")["obeys"]["restarts"], "the restart")
    desk.wait_running("past")
    assert desk.nodes("past")["obeys"]["metrics"]["cpu_time_ns"] >= metrics["cpu_time_ns"]
    desk.call("restart", "past")
    rows = series(desk, "past", "obeys")
    assert [total(rows, key) for key in ("calls", "errors", "failures")] == [3, 1, 1]
    assert total(rows, "cpu_ns") >= 0.7e9
    time.sleep(2)
    assert total(series(desk, "past", "obeys", "--since", "0.5"), "calls") == 0


def test_an_idle_runtime_rests_and_still_dates_what_happens_next(desk):
    nodes = """
        @node(execution="manual")
        class Waits:
            @node.output()
            def out(self): ...

            def start(self, ctx):
                import threading
                threading.Thread(target=self.work, args=[ctx], daemon=True).start()

            def work(self, ctx):
                ctx.outputs.write("out", {"text": open("pipe").read()})
    """
    (desk.folder / "past").mkdir()
    os.mkfifo(desk.folder / "past/pipe")
    desk.launch(
        "past", "b.connect(b.add(Waits).output('out'), b.add(Obeys).input('inp'))", NODES + textwrap.dedent(nodes)
    )
    wait_without_timer(desk.runtime.pid)
    assert wakeups_during(1.5, desk.runtime.pid) == 0
    before_ns = time.monotonic_ns()
    (desk.folder / "past/pipe").write_text("now")
    time.sleep(4)  # asking sooner would itself take a sample
    (row,) = series(desk, "past", "obeys/inp")
    assert row["sent"] == 1 and before_ns - 1e9 < row["at_ns"] < before_ns + 2.5e9


def test_a_stream_that_is_not_running_is_refused(desk):
    desk.call("run", "-d", cwd=desk.write_project("past", "b.add(Obeys)", NODES))
    desk.call("stop", "past")
    assert "not running" in desk.refusal("history", "--stream", "past")
    assert "past" in desk.refusal("history", "--stream", "fast")
