"""Names in any script, wherever a name goes."""
# ruff: noqa: RUF001

import contextlib
import json
import unicodedata

from support.desk import REPOSITORY, Desk, wait_for
from support.nats import Server

METER = """
@node(interval_ms=20)
class Meter:
    def __init__(self, config): ...

    @node.output()
    def уровень1(self): ...

    def setup(self, ctx):
        log.info("ready")

    def process(self, ctx):
        ctx.outputs.write("уровень1", dict(ctx.config))
"""
ADDRESS = "玄関/детектор-2/уровень1"
WIRING = """
meter = b.add(Meter, name="детектор 2", config={"gain": 1})
b.connect(meter.output("уровень1"), b.add(Drain, name="玄関カメラ").input("inp"))
b.expose(meter.output("уровень1"), Exposure.PUBLIC)
"""


def tapped(desk, address):
    return desk.ask("tap", address, "--attach", "--decode", "--count", 1, "--window", 20)["bags"][0]["bag"]


def test_commands_logs_and_recordings_take_and_show_them(desk):
    project = desk.write_project("玄関", WIRING, METER)
    desk.call("run", "-d", "--set", "детектор 2.gain=2", cwd=project)
    assert desk.streams() == {"玄関": "kept"} and list(desk.nodes("玄関")) == ["детектор-2", "玄関カメラ"]
    assert tapped(desk, "玄関/детектор 2/уровень1") == {"gain": 2}
    desk.call("set", "玄関", "детектор-2.gain=3")
    assert "детектор-2: ready" in desk.call("logs", "--stream", "玄関", "--processor", "детектор-2").stdout

    rows = [line for line in desk.call("top", "--once").stdout.splitlines() if "Running" in line]
    columns = {sum(1 + (unicodedata.east_asian_width(c) == "W") for c in row.split("Running")[0]) for row in rows}
    assert len(rows) == 2 and len(columns) == 1

    desk.call("record", ADDRESS, "--out", "tape.mcap", "--duration", 1)
    desk.call("rm", "玄関")
    desk.background("replay", "tape.mcap", "--loop")
    wait_for(lambda: "玄関" in desk.streams(), "the replay")
    desk.wait_running("玄関")
    assert tapped(desk, ADDRESS) == {"gain": 3}


def test_long_default_names_are_cut_between_letters_and_stay_apart(desk):
    name = "あ" * 30
    desk.launch("long", f"b.add({name}), b.add({name})", f"@node\nclass {name}(Drain): ...")
    first, second = desk.nodes("long")
    assert first.startswith("あ" * 18 + "~") and second == f"{first}-2"


def test_they_work_between_machines(tmp_path):
    with Server(tmp_path / "server") as server, contextlib.ExitStack() as stack:
        garage, office = (
            stack.enter_context(contextlib.closing(Desk(tmp_path / name, name))) for name in ("гараж", "事務所")
        )
        for desk in garage, office:
            desk.start_runtime()
            desk.call("join", server.url)
        garage.launch("玄関", WIRING, METER)
        office.launch("far", f'b.connect(b.remote_output("гараж/{ADDRESS}"), b.add(Drain).input("inp"))')
        office.wait_flowing("far", "drain")
        assert office.link("far", "drain")["source"]["machine"] == "гараж"


def sample_of_ascii_names(desk, wiring, nodes):
    kept = json.loads((REPOSITORY / "tests/samples/ascii-names-in-kept-1.json").read_text())
    kept["recipe"]["project"] = str(desk.write_project("дверь2", wiring, nodes))
    for_sanitizers = [name for name in desk.env if name.endswith("SAN_OPTIONS") or name == "LD_PRELOAD"]
    kept["recipe"]["environment"] += [f"{name}={desk.env[name]}" for name in for_sanitizers]
    return kept


def start_with(desk, kept):
    folder = desk.folder / "state/tatolab/kept"
    folder.mkdir(parents=True)
    (folder / "-2.json").write_text(json.dumps(kept))
    desk.start_runtime()
    if kept["stopped"]:
        desk.call("start", "дверь2")
    wait_for(lambda: [file.name for file in folder.iterdir()] == ["дверь2.json"], "its new name")
    desk.wait_running("дверь2")


def test_a_stream_that_was_kept_under_ascii_names_loads_with_all_its_settings(bare_desk):
    desk = bare_desk
    wiring = 'b.add(Meter, name="детектор 2", config={"gain": 1, "bias": 1})'
    start_with(desk, sample_of_ascii_names(desk, wiring, METER))
    assert desk.graph("дверь2")["exposed"] == [{"node": "детектор-2", "port": "уровень1", "level": "public"}]
    assert tapped(desk, "дверь2/детектор-2/уровень1") == {"gain": 3, "bias": 5}

    # Scripts that have the former spelling.
    desk.launch("reader", 'b.connect(b.remote_output("-2/-2/-1"), b.add(Drain).input("inp"))')
    desk.wait_flowing("reader", "drain")
    assert desk.link("reader", "drain")["source"] == {"stream": "дверь2", "node": "детектор-2", "port": "уровень1"}
    assert "детектор-2: ready" in desk.call("logs", "--stream=-2", "--processor=-2").stdout
    assert [node["name"] for node in desk.ask("history", "--stream=-2", "--node=-2", "--json")["nodes"]] == [
        "детектор-2"
    ]
    assert "No node is running" not in desk.call("diagnose", "--stream=-2").stdout
    desk.call("record", "--out", "tape.mcap", "--duration", 1, "--", "-2/-2/-1")
    assert "дверь2/детектор-2/уровень1".encode() in (desk.folder / "tape.mcap").read_bytes()


def test_a_class_that_was_called_node_keeps_its_settings_and_stays_internal(bare_desk):
    desk = bare_desk
    wiring = 'b.expose(b.add(Детектор, config={"gain": 1, "bias": 1}).output("уровень1"), Exposure.PUBLIC)'
    kept = sample_of_ascii_names(desk, wiring, METER.replace("Meter", "Детектор"))
    kept |= {"stopped": True, "levels": {"node/-1": "internal"}}
    kept["recipe"]["settings"], kept["plan"]["nodes"][0]["name"] = ["node.bias=5"], "node"
    start_with(desk, kept)
    assert [one for one in desk.graph("дверь2")["exposed"] if one["level"] != "internal"] == []
    assert tapped(desk, "дверь2/Детектор/уровень1") == {"gain": 3, "bias": 5}


def test_a_former_spelling_never_stands_for_another_stream(desk):
    project = desk.write_project("cam", "b.add(Drain)")
    for name in "cam-1", "cam-東-5", "cam-西-5":
        desk.call("run", "-d", "--name", name, cwd=project)
    desk.call("stop", "cam-1")
    for name in "cam-玄関-1", "cam-5":
        assert "no stream named" in desk.call("rm", name, status=1).stderr
    assert len(desk.streams()) == 3


def test_a_recording_that_has_former_spellings_is_read_by_the_names_in_the_code(desk):
    desk.launch("old", 'b.add(Meter, name="-2", config={"gain": 1})', METER.replace("уровень1", "out"))
    desk.call("record", "old/-2/out", "--out", "old.mcap", "--duration", 1)
    desk.call("rm", "old")
    config = {"path": str(desk.folder / "old.mcap"), "channels": ["old/детектор 2/out"], "loop": True}
    source = f'b.add(ReplaySource, config={config}).output("детектор 2.out")'
    desk.launch("again", f'b.connect({source}, b.add(Drain).input("inp"))')
    desk.wait_flowing("again", "drain")


def test_a_name_that_starts_with_a_dash_is_kept_and_advised_as_it_must_be_typed(desk):
    desk.call("run", "-d", "--name=-cam", cwd=desk.write_project("cam", "b.add(Drain)"))
    desk.call("stop", "--", "-cam")
    assert desk.streams() == {"-cam": "stopped"}
    assert "`tatolab start -- -cam`" in desk.call("diagnose", "--stream=-cam", status=None).stdout
