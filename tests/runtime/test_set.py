"""`tatolab set`."""

import json
from pathlib import Path

import pytest

from support.c_nodes import STRICT, compile_with, flags
from support.desk import REPOSITORY, wait_for

NODES = """
from dataclasses import dataclass, field

@dataclass
class Dial:
    gain: float = 1.0
    label: str = "a"
    api_token: str = ""
    box: dict = field(default_factory=dict)

@node(interval_ms=10)
class Plain:
    def __init__(self, config: Dial):
        self.config = config

    @node.output()
    def out(self): ...

    def process(self, ctx):
        while os.path.exists("busy"):
            time.sleep(0.01)
        ctx.outputs.write("out", {"own": vars(self.config), "given": ctx.config})

@node(interval_ms=10)
class Live(Plain):
    def on_config(self, ctx, config):
        if config.gain < 0:
            raise ValueError(f"no negative gain for {config.api_token}")
        self.config = config
"""
WIRING = 'b.add(Live, config={"label": "x"}); b.add(Live, name="b.2"); b.add(Plain)'


def said(desk, node, port="out"):
    return desk.ask("tap", f"tune/{node}/{port}", "--attach", "--count", 1, "--decode")["bags"][0]["bag"]


def configs(desk):
    return {node["name"]: node["config"] for node in desk.graph("tune")["nodes"]}


def pids(desk):
    return {name: node["pid"] for name, node in desk.nodes("tune").items()}


def test_a_node_with_on_config_runs_on_and_any_other_restarts_alone(desk):
    desk.launch("tune", WIRING, NODES)
    before = pids(desk)
    done = desk.call("set", "tune", "live.gain=2", "live.label=007", "b.2.box.size=[1, 2]")
    assert done.stdout == "set tune/live (live)\nset tune/b.2 (live)\n"
    assert said(desk, "live") == {
        "own": {"gain": 2.0, "label": "007", "api_token": "", "box": {}},
        "given": {"gain": 2, "label": "007"},
    }
    assert pids(desk) == before

    assert desk.call("set", "tune", "Plain.gain=3", "live.gain=4").stdout.count("(restarted)") == 1
    assert (said(desk, "plain")["own"]["gain"], said(desk, "live")["own"]["gain"]) == (3, 4)
    assert {name for name, pid in pids(desk).items() if pid != before[name]} == {"plain"}
    assert configs(desk) == {
        "live": {"gain": 4, "label": "007"},
        "b.2": {"box": {"size": [1, 2]}},
        "plain": {"gain": 3},
    }

    desk.call("restart", "tune", "live")
    assert said(desk, "live")["own"]["gain"] == 4


def test_a_wrong_value_changes_nothing_and_shows_no_secret(desk):
    run = desk.launch("tune", WIRING, NODES)
    before = pids(desk), configs(desk)
    refusals = {
        ("live.gain=loud",): "'gain' must be a number",
        ("live.gian=2",): "gian",
        ("plain.gain=loud",): "'gain' must be a number",
        ("live.gain=2", "b.2.gain=loud"): "b.2",
        ("live.gain=2", "plain.gain=loud"): "plain",
        ("plain.gain=2", "live.gain=loud"): "live",
        ("live.label.inner=2",): "not a mapping",
        ("lve.gain=2",): "Its nodes: live",
        ("gain=2",): "node.key=value",
        ("live.api_token",): "node.key=value",
        ("live.gain=-1", "live.api_token=hunter2hunter2"): "`on_config` raised ValueError: no negative gain for ***",
    }
    for settings, words in refusals.items():
        assert words in desk.refusal("set", "tune", *settings), settings
    assert (pids(desk), configs(desk)) == before
    assert said(desk, "live") == {"own": {"gain": 1, "label": "x", "api_token": "", "box": {}}, "given": {"label": "x"}}

    desk.call("set", "tune", "live.api_token=opensesame1", "plain.api_token=opensesame2")
    assert configs(desk)["live"]["api_token"] == "***"
    wait_for(lambda: run.transcript.read_text().count("config set") == 2, "the log")
    assert "opensesame" not in run.transcript.read_text()
    assert "hunter2" not in run.transcript.read_text()


def test_a_kept_stream_stores_it_until_the_next_run(desk):
    project = desk.write_project("tune", WIRING, NODES)
    desk.call("run", "-d", cwd=project)
    desk.call("set", "tune", "live.gain=2", "plain.gain=3")
    desk.call("stop", "tune")
    assert "must be a number" in desk.refusal("set", "tune", "live.gain=loud")
    assert desk.call("set", "tune", "b.2.gain=5").stdout == "set tune/b.2 (stored)\n"
    assert desk.streams() == {"tune": "stopped"}
    desk.runtime.terminate()
    desk.runtime.wait(20)
    desk.start_runtime()
    desk.call("start", "tune")
    desk.call("restart", "tune")
    assert [said(desk, node)["own"]["gain"] for node in ("live", "plain", "b.2")] == [2, 3, 5]
    desk.call("run", "-d", cwd=project)
    assert said(desk, "live")["own"]["gain"] == 1


def test_it_lasts_through_saves_until_the_code_changes_that_key(desk):
    dev = desk.launch("tune", WIRING, NODES, command="dev")

    def save(old, new):
        shown, file = len(dev.transcript.read_text()), dev.project / "stream.py"
        file.write_text(file.read_text().replace(old, new))
        wait_for(lambda: "reloaded" in dev.transcript.read_text()[shown:], "the reload")
        desk.wait_running("tune")
        return said(desk, "live")["own"]

    desk.call("set", "tune", "live.gain=2", "live.label=y", "live.box.a=1")
    pid = pids(desk)["live"]
    assert save("b.add(Plain)", "b.add(Plain); b.add(Ticker)")["label"] == "y"
    assert pids(desk)["live"] == pid
    assert save('"label": "x"', '"label": "z"') == {"gain": 2, "label": "z", "api_token": "", "box": {"a": 1}}
    assert desk.wait_logged("tune", "live.label follows the code again")
    assert save("gain: float = 1.0", "gain: float = 9.0")["gain"] == 9
    assert "box" not in save("    box: dict = field(default_factory=dict)\n", "")
    assert desk.wait_logged("tune", "no longer fit")


def test_it_waits_for_the_call_that_is_under_way_and_a_save_meanwhile_waits_for_it(desk):
    run = desk.launch("tune", "b.add(Live)", NODES, command="dev")
    pid = pids(desk)["live"]
    (run.project / "busy").touch()
    desk.wait_metric("tune", "live", "current_call_ns", lambda ns: ns and ns > 100e6)
    first = desk.background("set", "tune", "live.gain=2")
    desk.wait_metric("tune", "live", "current_call_ns", lambda ns: ns > 600e6)
    assert first.poll() is None
    with (run.project / "stream.py").open("a") as file:
        file.write("    print('loading'); b.add(Ticker)\n")
    wait_for(lambda: "loading" in run.transcript.read_text(), "the load")
    (run.project / "busy").unlink()
    assert first.wait(20) == 0
    wait_for(lambda: "ticker" in pids(desk), "the reload")
    assert (said(desk, "live")["own"]["gain"], pids(desk)["live"]) == (2, pid)


@pytest.mark.parametrize("base", ["Live", "Plain"])
def test_a_nested_value_leaves_its_neighbours_and_a_nested_typo_is_refused(desk, base):
    nodes = (
        NODES
        + f"""
import pydantic

class Box(pydantic.BaseModel):
    w: int = 1
    h: int = 1

class Look(pydantic.BaseModel):
    gain: float = 1
    box: Box = Box(w=5, h=7)
    extra: dict = {{"a": 1, "b": 2}}

@node(interval_ms=10)
class Nested({base}):
    def __init__(self, config: Look):
        self.config = config

    def process(self, ctx):
        ctx.outputs.write("out", self.config.model_dump())
"""
    )
    desk.launch("tune", "b.add(Nested); b.add(Live)", nodes)
    desk.call("set", "tune", "nested.box.w=9", "nested.extra.a=5", "live.gain=.6")
    assert said(desk, "nested") == {"gain": 1, "box": {"w": 9, "h": 7}, "extra": {"a": 5, "b": 2}}
    assert said(desk, "live")["own"]["gain"] == 0.6
    assert "Its keys: w, h" in desk.refusal("set", "tune", "nested.box.wdth=1")


def test_a_set_that_a_reload_overtakes_is_checked_again(desk):
    slow = "\nif os.path.exists('hold') and not os.remove('hold'):\n    print('checking')\n    time.sleep(600)\n"
    dev = desk.launch("tune", "b.add(Plain)", NODES + slow, command="dev")
    (dev.project / "hold").touch()
    command = desk.background("set", "tune", "plain.gain=2")
    wait_for(lambda: "checking" in command.transcript.read_text(), "the check")
    with (dev.project / "stream.py").open("a") as file:
        file.write("    b.add(Ticker)\n")
    assert command.wait(45) == 0
    assert (said(desk, "plain")["own"]["gain"], "ticker" in pids(desk)) == (2, True)


def test_a_large_default_stays_out_of_the_plan(desk):
    nodes = "import numpy\n" + NODES.replace("default_factory=dict", "default_factory=lambda: numpy.zeros(9_000_000)")
    desk.launch("tune", "b.add(Live)", nodes.replace("vars(self.config)", "self.config.gain"))
    desk.call("set", "tune", "live.gain=2")
    assert said(desk, "live")["own"] == 2


def test_every_replica_gets_it(desk):
    nodes = """
        @node
        class Tagger(Forward):
            def __init__(self, config):
                self.tag = config["tag"]

            def on_config(self, ctx, config):
                self.tag = config["tag"]

            def process(self, ctx):
                if ctx.inputs.read("inp"):
                    ctx.outputs.write("out", {"tag": self.tag, "pid": os.getpid()})
    """
    wiring = 'b.connect(b.add(Ticker).output("out"), b.add(Tagger, config={"tag": 1}, replicas=3).input("inp"))'
    desk.launch("tune", wiring, nodes)
    replicas = {replica["pid"] for replica in desk.nodes("tune")["tagger"]["replicas"]}
    desk.call("set", "tune", "tagger.tag=2")
    desk.wait_flowing("tune", "tagger", 30)
    bags = [bag["bag"] for bag in desk.ask("tap", "tune/tagger/out", "--attach", "--count", 30, "--decode")["bags"]]
    assert {(bag["tag"], bag["pid"]) for bag in bags} == {(2, pid) for pid in replicas}


def test_a_value_that_would_change_the_links_is_refused(desk):
    sample = REPOSITORY / "tests/samples/recording-2.mcap"
    desk.launch("tune", f"b.add(ReplaySource, name='take', config={{'path': {str(sample)!r}, 'loop': True}})")
    assert "has to be loaded again" in desk.refusal("set", "tune", "take.realtime=false")


@pytest.fixture
def dial(desk):
    program = desk.folder / "dial"
    compile_with("cc", *STRICT, Path(REPOSITORY, "tests/node/c_nodes/dial.c"), "-o", program, *flags(desk))
    return program


def test_a_c_node_takes_the_fields_that_it_names_live(desk, dial):
    desk.launch("tune", f"b.add(native_node({str(dial)!r}))")
    pid = pids(desk)["dial"]
    desk.call("set", "tune", "dial.gain=7", "dial.label=12")
    assert "takes 0 to 100" in desk.refusal("set", "tune", "dial.gain=101")
    assert "unlucky" in desk.refusal("set", "tune", "dial.gain=13", "dial.label=no")
    assert (said(desk, "dial"), pids(desk)["dial"]) == ({"gain": 7, "label": "12", "unit": "dB", "changes": 1}, pid)
    assert "(restarted)" in desk.call("set", "tune", "dial.unit=V").stdout
    assert said(desk, "dial") == {"gain": 7, "label": "12", "unit": "V", "changes": 0}


def test_the_sample_of_a_kept_stream_with_values_set_still_has_them(bare_desk):
    desk = bare_desk
    project = desk.write_project("tune", "b.add(Live)", NODES)
    sample = (REPOSITORY / "tests/samples/set-in-kept-1.json").read_text()
    # A build with sanitizers runs only with their variables.
    kept = [
        f"{name}={value}" for name, value in desk.env.items() if name.endswith(("SAN_OPTIONS", "PRELOAD", "MALLOC"))
    ]
    sample = sample.replace('["PATH=/usr/bin:/bin"]', json.dumps(["PATH=/usr/bin:/bin", *kept]))
    (desk.folder / "state/tatolab/kept").mkdir(mode=0o700, parents=True)
    (desk.folder / "state/tatolab").chmod(0o700)
    (desk.folder / "state/tatolab/kept/tune.json").write_text(sample.replace("/srv/tune", str(project)))
    desk.start_runtime()
    desk.call("start", "tune")
    assert said(desk, "live")["own"]["gain"] == 2.5


def test_a_value_that_makes_every_call_time_out_can_be_taken_back(desk):
    nodes = """
        @node(interval_ms=10, timeout_s=3)
        class Naps:
            def __init__(self, config):
                self.nap = config["nap"]

            def on_config(self, ctx, config):
                self.nap = config["nap"]

            def process(self, ctx):
                time.sleep(self.nap)
    """
    desk.launch("naps", "b.add(Naps, config={'nap': 0})", nodes)
    desk.call("set", "naps", "naps.nap=600")
    wait_for(lambda: (node := desk.nodes("naps")["naps"])["restarts"] and node["metrics"]["current_call_ns"], "a retry")
    assert "(restarted)" in desk.call("set", "naps", "naps.nap=0").stdout
