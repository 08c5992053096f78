"""`top`, and the graph as a drawing. One machine with the same troubles serves most of the tests."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import xml.etree.ElementTree as ET
from pathlib import Path

import pytest

from support.desk import Desk, answer_in_time, next_line, parse, status_of, wait_for

LONG = "a-reader-with-a-name-that-goes-on-and-on-and-on-to-the-end"
NASTY = 'say "hi" \\N \\ <b>&amp;</b> ]; } |`x` %%{init}%% #35; direction LR \x1b[2J\t__日本語__\nend\\'
NODES = f"""
@node(interval_ms=20)
class Dated:
    @node.output(description="old \\x1b[2J news")
    def past(self): ...

    @node.output()
    def future(self): ...

    def process(self, ctx):
        ctx.outputs.write("past", {{}}, timestamp_ns=time.monotonic_ns() - 1800 * 10**9)
        ctx.outputs.write("future", {{}}, timestamp_ns=time.monotonic_ns() + 7200 * 10**9)

@node(interval_ms=100)
class Raiser:
    def process(self, ctx):
        raise ValueError({NASTY!r})
"""
PORCH = f"""
    dated, ticker = b.add(Dated), b.add(Ticker)
    b.expose(ticker.output("out"))
    b.connect(dated.output("past"), b.add(Drain, name="{LONG}").input("inp"), capacity=1000)
    b.connect(dated.output("future"), b.add(Drain, name="end").input("inp"))
    b.connect(ticker.output("out"), b.add(Drain, name="slow", config={{"pause": 0.2}}).input("inp"), capacity=2)
    b.add(Raiser)
"""
YARD = """
    reader = b.add(Drain, name="node")
    b.connect(b.remote_output("porch/ticker/out"), reader.input("inp"))
    b.connect(b.remote_output("absent/camera/video"), reader.input("inp"))
"""
PAIR = 'b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"))'


@pytest.fixture(scope="module")
def busy(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("top").resolve())
    try:
        desk.start_runtime()
        desk.launch("porch", PORCH, NODES)
        desk.launch("yard", YARD)
        for target in (LONG, "end", "slow"):
            desk.wait_flowing("porch", target, 1)
        desk.wait_metric("porch", "raiser", "process_errors", bool)
        wait_for(lambda: desk.link("porch", "slow")["metrics"]["dropped"], "a drop")
        yield desk
    finally:
        desk.close()


class Terminal:
    """A shell with job control, in a tmux server of its own."""

    def __init__(self, desk):
        # A new socket each time, since the last test's server may still be ending.
        self.command = ["tmux", "-u", "-f", "/dev/null", "-S", f"{tempfile.mkdtemp(dir=desk.socket_folder)}/tmux"]
        self.env = {key: value for key, value in desk.env.items() if key not in ("TMUX", "NO_COLOR")}
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "env", "PS1=$ ", "HISTFILE=", "bash", "--norc")

    def tmux(self, *args):
        command = [*self.command, *map(str, args)]
        return subprocess.run(command, env=self.env, check=True, capture_output=True, encoding="utf-8").stdout

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def wait_showing(self, pattern):
        found = wait_for(lambda: re.search(pattern, self.tmux("capture-pane", "-p"), re.MULTILINE), pattern)
        return found.string

    def wait_given_back(self):
        modes = "#{alternate_on}#{cursor_flag}#{wrap_flag}"
        wait_for(lambda: self.tmux("display", "-p", modes) == "011\n", "the terminal's return")


@pytest.fixture
def terminal(busy):
    terminal = Terminal(busy)
    yield terminal
    # A hang-up during LeakSanitizer's last look kills its helper, for which the program then spins for ever.
    shell = terminal.tmux("display", "-p", "#{pane_pid}").strip()
    for job in Path(f"/proc/{shell}/task/{shell}/children").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(job), signal.SIGKILL)
    terminal.tmux("kill-server")


def test_rates_are_the_growth_of_the_counters(busy):
    before = busy.link("porch", "slow")["metrics"]
    top = busy.background("top", "--json", "--stream", "Porch", stdout=subprocess.PIPE)
    next_line(top.stdout)
    # A busy machine may hold a node up for a whole interval, so this one lasts until each has been at work.
    with busy.suspended(top.pid):
        errors = busy.nodes("porch")["raiser"]["metrics"]["process_errors"]
        dropped = busy.link("porch", "slow")["metrics"]["dropped"]
        busy.wait_flowing("porch", "slow", 2)
        for target in LONG, "end":
            busy.wait_flowing("porch", target, 2)
        busy.wait_metric("porch", "raiser", "process_errors", lambda now: now > errors)
        wait_for(lambda: busy.link("porch", "slow")["metrics"]["dropped"] > dropped + 100, "more drops")
    while (measured := parse(next_line(top.stdout)))["streams"][0]["links"][2]["dropped"] <= dropped + 100:
        pass  # it was printed before the suspension
    top.terminate()
    after = busy.link("porch", "slow")["metrics"]
    (porch,) = measured["streams"]
    past, future, slow = porch["links"]
    seconds = measured["interval_ns"] / 1e9
    for counter in ("sent", "received", "dropped"):
        grown = slow[f"{counter}_per_s"] * seconds
        assert 0 < round(grown) <= after[counter] - before[counter]
        assert grown == pytest.approx(round(grown), abs=0.006 * seconds)
    assert before["dropped"] <= slow["dropped"] <= after["dropped"]
    assert past["dropped_per_s"] == 0
    assert 1800 <= past["capture_age_ns"] / 1e9 < 1860
    assert -7200 <= future["capture_age_ns"] / 1e9 < -7140
    assert busy.graph("yard")["links"][1]["metrics"]["capture_age_ns"] is None

    nodes = {node["name"]: node for node in porch["nodes"]}
    resident = int(status_of(nodes["ticker"]["pid"])["VmRSS"].split()[0]) * 1024
    assert nodes["ticker"]["memory_bytes"] == pytest.approx(resident, rel=0.2)
    assert 0 < nodes["ticker"]["cpu_percent"] < 100
    assert all(node["calls_per_s"] for node in nodes.values())
    assert nodes["slow"]["process_time_ns"]["max"] >= 0.2e9
    assert nodes["raiser"]["errors_per_s"] > 0 == nodes["slow"]["errors_per_s"]


def test_what_is_slower_than_the_interval_shows_its_pace_and_what_has_ended_shows_0(desk):
    nodes = """
        @node
        class Model(Forward):
            def process(self, ctx):
                if (bag := ctx.inputs.read("inp")) is not None:
                    time.sleep(3)
                    ctx.outputs.write("out", bag)
    """
    wiring = """
        model = b.add(Model)
        b.connect(b.add(Ticker).output("out"), model.input("inp"))
        b.connect(model.output("out"), b.add(Drain).input("inp"))
        b.connect(b.add(Ticker, name="once", config={"limit": 1}).output("out"), b.add(Drain, name="idle").input("inp"))
    """
    desk.launch("slow", wiring, nodes, settle=False)
    top = desk.background("top", "--json", stdout=subprocess.PIPE)
    desk.wait_flowing("slow", "drain", 1)

    def rates(measured):
        (stream,) = measured["streams"]
        calls = {node["name"]: node["calls_per_s"] for node in stream["nodes"]}
        fed, sent, ended = stream["links"]
        assert calls["idle"] == ended["sent_per_s"] == ended["received_per_s"] == 0
        return [calls["model"], fed["received_per_s"], sent["sent_per_s"], calls["drain"], sent["received_per_s"]]

    # A busy machine makes the calls and the intervals longer, and so the rates lower.
    for _ in range(3):
        assert all(0 < rate <= 0.7 for rate in rates(desk.ask("top", "--once", "--json"))[:3])
    desk.wait_flowing("slow", "drain", 2)
    top.terminate()
    for line in top.stdout.readlines()[-3:]:
        assert all(0 < rate <= 0.7 for rate in rates(parse(line)))


def test_a_pipe_gets_plain_whole_tables_until_it_closes(busy):
    top = busy.background("top", stdout=subprocess.PIPE)
    text = b"".join(iter(lambda: next_line(top.stdout), b"\n")).decode()
    top.stdout.close()
    assert top.wait(20) == 0 and top.transcript.read_text() == ""
    assert re.search(rf"^dated/past -> {LONG}/inp +[\d.]+ +0 +0 +\d+ +[\d.]+[num]?s +30(\.\d)?m$", text, re.MULTILINE)
    assert "\x1b" not in text and "\t" not in text and "raises ValueError" in text and "\\x1b[2J" in text
    assert "porch" in busy.refusal("top", "--stream", "proch")


def test_the_screen_follows_resizes_and_keys(terminal):
    terminal.press("tatolab top", "Enter")
    screen = terminal.wait_showing(r"^ticker/out -> slow/inp +\d")
    assert re.search(r"^a-reader\S+\.\.\S+-the-end Running ", screen, re.MULTILINE)
    assert re.search(r"^dated -> a-reader\S*\.\.\S*the-end .* 30(\.\d)?m$", screen, re.MULTILINE)
    assert re.search(r"^LINK .* AGE$", screen, re.MULTILINE) and "awaiting_remote: the stream absent" in screen
    assert "\x1b[31m" in terminal.tmux("capture-pane", "-p", "-e")

    terminal.tmux("resize-window", "-x", 48, "-y", 8)
    terminal.wait_showing(r"\Astream porch\nNODE +STATE +CPU% +MEMORY +CALLS/S +CALL\n(.*\n){5}.*lines 1-7 of")
    terminal.press("Down")
    terminal.wait_showing(r"\ANODE(.*\n){7}.*lines 2-8 of")
    terminal.press("End")
    terminal.wait_showing(r"awaiting_remote.*\n.*q quits")
    terminal.tmux("resize-window", "-x", 2, "-y", 1)
    terminal.tmux("resize-window", "-x", 140, "-y", 40)
    terminal.wait_showing(rf"\Astream porch\n(.*\n)*dated/past -> {LONG}/inp ")


def test_the_terminal_is_given_back_however_it_ends(terminal):
    for number, key in enumerate(("q", "C-c", "C-\\")):
        terminal.press(f'was=$(stty -g); tatolab top; echo "end {number}: $?" $(stty -g | grep -cx $was)', "Enter")
        terminal.wait_showing("q quits")
        terminal.press(key)
        terminal.wait_showing(f"^end {number}: 0 1$")
        terminal.wait_given_back()

    terminal.press("clear; NO_COLOR=1 tatolab top", "Enter")
    terminal.wait_showing("q quits")
    assert "\x1b" not in terminal.tmux("capture-pane", "-p", "-e")
    terminal.press("C-z")
    terminal.wait_showing("Stopped +NO_COLOR")
    terminal.wait_given_back()
    terminal.press("fg", "Enter")
    terminal.wait_showing("q quits")
    terminal.press("q")
    terminal.wait_given_back()


def test_a_runtime_that_hangs_does_not_hold_the_screen(busy, terminal):
    terminal.press("tatolab top --stream proch", "Enter")
    terminal.wait_showing("error: .*proch")
    terminal.press("tatolab top; echo end: $?", "Enter")
    terminal.wait_showing("q quits")
    with busy.suspended(busy.runtime.pid):
        terminal.press("q")
        terminal.wait_showing("^end: 0$")


def test_rates_outlast_a_restart_a_reload_and_the_runtime(bare_desk):
    desk = bare_desk
    assert "no runtime" in desk.refusal("top")
    desk.start_runtime()
    desk.call("run", "-d", cwd=desk.write_project("pair", PAIR))
    top = desk.background("top", "--json", "--stream", "pair", stdout=subprocess.PIPE)

    def across(*command):
        """The measurement of an interval within which the command ran."""
        with desk.suspended(top.pid):
            pids = [node["pid"] for node in desk.nodes("pair").values()]
            desk.call(*command)
            desk.wait_running("pair")
            desk.wait_flowing("pair", "drain")
        while True:
            (stream,) = parse(next_line(top.stdout))["streams"]
            if [node["pid"] for node in stream["nodes"]] != pids:
                return stream["nodes"][1], stream["links"][0]

    next_line(top.stdout)
    node, link = across("restart", "pair", "drain")
    assert node["restarts"] == 1 and node["cpu_percent"] is None and node["calls_per_s"] > 0 and link["sent_per_s"] > 0
    node, link = across("restart", "pair")
    assert node["calls_per_s"] is None and link["sent_per_s"] > 0

    desk.runtime.terminate()
    desk.runtime.wait(20)
    wait_for(lambda: "no runtime" in parse(next_line(top.stdout)).get("error", ""), "word of the runtime's end")
    desk.start_runtime()
    wait_for(
        lambda: any(link["sent_per_s"] for s in parse(next_line(top.stdout))["streams"] for link in s["links"]),
        "a rate",
    )
    top.send_signal(signal.SIGINT)
    assert top.wait(20) == 0


def test_graphviz_draws_the_graph_with_its_text_intact(busy):
    source = busy.call("graph", "--format", "dot").stdout
    done = subprocess.run(["dot", "-Tsvg"], input=source, capture_output=True, encoding="utf-8", check=True)
    assert "Error" not in done.stderr and "syntax" not in done.stderr
    drawn = {"cluster": {}, "node": {}, "edge": {}}
    for group in ET.fromstring(done.stdout).findall(".//{*}g/{*}g"):
        drawn[group.get("class")][group.findtext("{*}title")] = [text.text for text in group.findall("{*}text")]
    assert list(drawn["cluster"].values()) == [["porch"], ["yard"]]
    ids = {lines[0]: key for key, lines in drawn["node"].items()}
    assert set(ids) == {"dated", "ticker", LONG, "end", "slow", "raiser", "node", "absent/camera"}
    assert drawn["node"][ids["slow"]] == ["slow", "parts:Drain", "Running"]
    assert NASTY.replace("\x1b", "\\x1b").replace("\n", " ") in " ".join(drawn["node"][ids["raiser"]])

    def arrow(source, target):
        return "\n".join(drawn["edge"][f"{ids[source]}->{ids[target]}"])

    assert re.fullmatch(r"out to inp, ordered\n[\d.]+/s, [\d.]+k? dropped \([\d.]+/s\)", arrow("ticker", "slow"))
    assert arrow("ticker", "node").startswith("out to inp")
    assert arrow("absent/camera", "node").endswith("awaiting_remote\nthe stream absent is not running")


def test_completion_shows_a_description_as_text(busy):
    def complete():
        return busy.call("__complete", "expose", "porch", "dated", "p").stdout

    # Completion gives up after a second.
    assert answer_in_time(1, complete, gave_up=lambda text: not text) == "words\npast\told \\x1b[2J news\n"


def test_mermaid_gets_only_harmless_characters_in_its_labels(busy):
    first, *lines = busy.call("graph", "--format", "mermaid").stdout.splitlines()
    label = r'"(?:[\w ,./-]|#\d+;|<br/>)*"'
    forms = (
        rf"subgraph s\d \[{label}\]|end|n\d\({label}\)|n\d -(\.-|-)>\|{label}\| n\d|(style n|linkStyle )\d [\w:#,-]+"
    )
    assert first == "flowchart LR"
    assert [line for line in lines if not re.fullmatch(forms, line.strip())] == []
    (raiser,) = (line for line in lines if "raiser" in line)
    assert "direction" not in raiser and "__" not in raiser
    text = re.sub(r"#(\d+);", lambda code: chr(int(code[1])), raiser.replace("<br/>", " "))
    assert NASTY.replace("\x1b", "\\x1b").replace("\n", " ") in text
    assert sum("->|" in line for line in lines) == 5
