"""`dev` restarts only the nodes that a save touches."""

from pathlib import Path

import pytest

from support.desk import wait_for

MODEL = """
from parts import Forward
from tatolab.stream import node
from . import weights

@node
class Model(Forward):
    def setup(self, ctx):
        import importlib
        importlib.import_module("plug" + "in")
"""
DRAW = "import colours\nfrom parts import Drain\nfrom tatolab.stream import node\n\n@node\nclass Draw(Drain): ...\n"
WIRING = """
source, model, draw = b.add(Ticker), b.add(Model), b.add(Draw, config={"file": "seen"})
b.connect(source.output("out"), model.input("inp"), delivery_profile="PROFILE")
b.connect(model.output("out"), draw.input("inp"), delivery_profile="PROFILE")
"""
FILES = {
    "vision/model.py": MODEL,
    "vision/weights.py": "",
    "plugin.py": "",
    "draw.py": DRAW,
    "colours.py": "",
    "unused.py": "",
}


def start(desk, files, wiring, nodes, name="edit"):
    for path, text in files.items():
        (desk.folder / name / path).parent.mkdir(parents=True, exist_ok=True)
        (desk.folder / name / path).write_text(text)
    return desk.launch(name, wiring, nodes, command="dev")


def start_chain(desk, profile="ordered", source="Ticker"):
    wiring = WIRING.replace("PROFILE", profile).replace("Ticker", f"{source}, name='ticker'")
    return start(desk, FILES, wiring, "from vision.model import Model\nfrom draw import Draw")


def save(desk, dev, *edits):
    """Each edit is a file, then a text and what replaces it. Returns why each node that restarted did."""
    before, shown = desk.nodes("edit"), len(dev.transcript.read_text())
    with desk.suspended(dev.pid):  # so that they make one reload
        for path, old, new in edits:
            text = (dev.project / path).read_text()
            assert old in text
            (dev.project / path).write_text(text.replace(old, new, 1) if old else text + new)
    wait_for(lambda: "reloaded edit" in dev.transcript.read_text()[shown:], "the reload")
    desk.wait_running("edit")
    said = [record["message"].removeprefix("restarting ") for record in desk.records("edit")]
    reasons = {name: why for name, _, why in (line.partition(": ") for line in said) if name in before}
    after = desk.nodes("edit")
    assert {name for name in before if after[name]["pid"] != before[name]["pid"]} == reasons.keys()
    return reasons


def test_a_node_restarts_for_its_own_code_what_it_imports_its_config_and_its_ports(desk):
    dev = start_chain(desk)
    assert save(desk, dev, ("colours.py", "", "RED = 1\n")) == {"draw": "colours.py changed"}
    assert save(desk, dev, ("vision/weights.py", "", "W = 1\n")) == {"model": "vision/weights.py changed"}
    assert save(desk, dev, ("plugin.py", "", "X = 1\n")) == {"model": "plugin.py changed"}
    assert save(desk, dev, ("draw.py", "...", "size = 2")) == {"draw": "its code changed"}
    assert save(desk, dev, ("stream.py", '"seen"', '"other"')) == {"draw": "its config changed"}
    assert save(desk, dev, ("unused.py", "", "X = 1\n")) == {}
    assert save(desk, dev, ("parts.py", "", "X = 1\n")).keys() == {"ticker", "model", "draw"}
    assert set(save(desk, dev, ("stream.py", "", "os.environ['A'] = '1'\n")).values()) == {"the environment changed"}


def test_a_new_reader_or_source_leaves_a_node_running_and_it_sees_its_new_links(desk):
    nodes = """
        @node
        class Lister(Forward):
            def process(self, ctx):
                ctx.inputs.read_all("inp")
                ctx.outputs.write("out", {"i": ",".join(ctx.inputs.inbound_link_names("inp"))})
    """
    dev = start(desk, {}, 'lister = b.add(Lister); b.connect(b.add(Ticker).output("out"), lister.input("inp"))', nodes)
    more = """
    b.connect(b.add(Ticker).output("out"), lister.input("inp"))
    b.connect(lister.output("out"), b.add(Drain, config={"file": "seen"}).input("inp"))
"""
    assert save(desk, dev, ("stream.py", "", more)) == {}
    desk.wait_flowing("edit", "drain")
    assert (dev.project / "seen").read_text().split("\n")[0] == "ticker/out,ticker-2/out"


def test_nodes_that_share_a_file_restart_only_for_the_parts_that_they_use(desk):
    nodes = """
        import colours
        from sizes import SIZE
        RED, SHARED = 1, 1
        LIMIT = 1

        def paint():
            return colours, LIMIT

        @node(interval_ms=50)
        class Model:
            def process(self, ctx):
                raise ValueError(SIZE)

        @node(interval_ms=50)
        class Draw:
            def process(self, ctx):
                paint()
    """
    dev = start(desk, {"colours.py": "", "sizes.py": "SIZE = 1\n"}, "b.add(Model); b.add(Draw)", nodes)
    for edit in ("stream.py", "LIMIT = 1", "LIMIT = 2"), ("stream.py", "colours, ", "colours, 1, "):
        assert save(desk, dev, edit) == {"draw": "its code changed"}
    assert save(desk, dev, ("colours.py", "", "A = 1\n")) == {"draw": "colours.py changed"}
    assert save(desk, dev, ("sizes.py", "1", "2")) == {"model": "sizes.py changed"}
    assert save(desk, dev, ("stream.py", "", "    b.add(TestPatternSource)\n")) == {}
    # It may do anything, so it counts for both.
    assert save(desk, dev, ("stream.py", "LIMIT = 2", "LIMIT = 2\nprint(1)")).keys() == {"model", "draw"}


def test_a_function_that_a_decorator_registers_is_every_nodes_code(desk):
    nodes = """
        STEPS = {}

        def step(function):
            return STEPS.setdefault(function.__name__, function)

        @step
        def blur():
            return 1

        @node(interval_ms=50)
        class Apply:
            def __init__(self, config):
                STEPS[config["step"]]()
    """
    dev = start(desk, {}, "b.add(Apply, config={'step': blur.__name__})", nodes)
    assert save(desk, dev, ("stream.py", "return 1", "return 2")) == {"apply": "its code changed"}


def test_a_node_that_imported_a_save_which_never_loaded_restarts_when_that_is_undone(desk):
    dev = start(desk, {}, "b.add(Own)", "@node(interval_ms=50)\nclass Own(Ticker):\n    version = 1")
    file = dev.project / "stream.py"
    file.write_text(file.read_text().replace("= 1", "= 2").replace("add(Own)", "add(Own, 0)"))
    wait_for(lambda: "runs on as it was" in dev.transcript.read_text(), "the refusal")
    desk.call("restart", "edit", "own")
    undo = ("stream.py", "= 2", "= 1"), ("stream.py", "Own, 0", "Own")
    assert save(desk, dev, *undo) == {"own": "stream.py changed"}


def test_a_traceback_quotes_the_code_that_runs_and_not_the_file_as_it_is_now(desk):
    nodes = """
        @node
        class Fussy(Drain):
            def process(self, ctx):
                raise ValueError(ctx.inputs.read("inp"))
    """
    dev = start(desk, {}, "b.add(Fussy)", nodes)
    assert save(desk, dev, ("stream.py", "import os", "# a\n# b\nimport os")) == {}
    desk.call("send", "edit/fussy/inp", "{}")
    assert 'raise ValueError(ctx.inputs.read("inp"))' in desk.wait_logged("edit", "ValueError")["message"]


@pytest.mark.parametrize("source", ["Ticker", "Flood"])
def test_lossless_links_lose_nothing_between_nodes_that_restart_and_nodes_that_run_on(desk, source):
    dev = start_chain(desk, "lossless", source)
    pid = desk.nodes("edit")["ticker"]["pid"]
    for edits in [("colours.py", "", "A = 1\n")], [("plugin.py", "", "A = 1\n")]:
        desk.wait_flowing("edit", "draw")
        save(desk, dev, *edits)
    desk.wait_flowing("edit", "draw")
    assert desk.nodes("edit")["ticker"]["pid"] == pid

    # The node between the two has to pass on the first one's last bags before the second goes.
    both = ("stream.py", "name='ticker'", "name='ticker', config={'padding': 1}"), ("colours.py", "", "B = 1\n")
    assert save(desk, dev, *both).keys() == {"ticker", "draw"}
    desk.wait_flowing("edit", "draw")
    assert [link["metrics"]["dropped"] for link in desk.graph("edit")["links"]] == [0, 0]
    desk.call("stop", "edit")
    seen = [int(word) for word in (dev.project / "seen").read_text().split()]
    again = seen.index(0, 1)
    assert seen == [*range(again), *range(len(seen) - again)]
    assert "killed" not in dev.transcript.read_text()


def test_a_save_of_both_ends_waits_for_a_lossless_reader_that_is_starting(desk):
    nodes = """
        @node
        class Slow(Drain):
            edition = 0

            def setup(self, ctx):
                while os.path.exists("busy"):
                    time.sleep(0.01)

        @node(interval_ms=5)
        class Source(Ticker):
            edition = 0
    """
    dev = start(
        desk, {}, 'b.connect(b.add(Source).output("out"), b.add(Slow).input("inp"), delivery_profile="lossless")', nodes
    )
    file = dev.project / "stream.py"
    (dev.project / "busy").touch()
    file.write_text(file.read_text().replace("edition = 0", "edition = 1", 1))
    wait_for(lambda: desk.states("edit")["slow"] == "Pending", "the reload")
    wait_for(lambda: desk.link("edit", "slow")["metrics"]["queued"] == 16, "a full queue")
    file.write_text(file.read_text().replace("edition =", "edition = 2 +") + "    print('planned')\n")
    wait_for(lambda: "planned" in dev.transcript.read_text(), "the load")
    children = Path(f"/proc/{desk.runtime.pid}/task/{desk.runtime.pid}/children")
    wait_for(lambda: len(children.read_text().split()) <= 2, "the loader's end")
    (dev.project / "busy").unlink()
    wait_for(lambda: dev.transcript.read_text().count("reloaded") == 2, "the second reload")
    desk.wait_running("edit")
    assert desk.link("edit", "slow")["metrics"]["dropped"] == 0


def test_what_a_removed_link_had_queued_is_logged_and_fails_strict(desk):
    wiring = """
        drain = b.add(Drain, config={"pause": 0.2})
        b.connect(b.add(Flood, name="old").output("out"), drain.input("inp"), delivery_profile="lossless", capacity=60)
    """
    dev = desk.launch("edit", wiring, command="dev", flags=["--strict"])
    wait_for(lambda: desk.link("edit", "drain")["metrics"]["queued"] > 50, "a queue")
    (dev.project / "stream.py").write_text((dev.project / "stream.py").read_text().replace('"old"', '"new"'))
    wait_for(lambda: "--strict: drain lost" in dev.transcript.read_text(), "the failure")
    assert "bags from old/out" in dev.transcript.read_text()


def test_a_model_that_is_still_loading_goes_on_loading(desk):
    nodes = """
        @node(setup_timeout_s=600)
        class Model(Drain):
            def setup(self, ctx):
                log.info("loading")
                while not os.path.exists("go"):
                    time.sleep(0.02)
    """
    dev = desk.launch("edit", "b.add(Model); b.add(Ticker)", nodes, command="dev", settle=False)
    desk.wait_logged("edit", "loading")
    pid = desk.nodes("edit")["model"]["pid"]
    (dev.project / "stream.py").write_text((dev.project / "stream.py").read_text().replace("(Ticker)", "(Noise)"))
    wait_for(lambda: "noise" in desk.states("edit"), "the reload")
    (dev.project / "go").touch()
    desk.wait_running("edit")
    assert desk.nodes("edit")["model"]["pid"] == pid


def test_nodes_that_have_finished_run_again_only_when_a_save_changes_something(desk):
    wiring = (
        'b.connect(b.add(Ticker, config={"limit": 2}).output("out"), b.add(Draw, config={"file": "seen"}).input("inp"))'
    )
    for path, text in FILES.items():
        (desk.folder / "edit" / path).parent.mkdir(parents=True, exist_ok=True)
        (desk.folder / "edit" / path).write_text(text)
    dev = desk.launch("edit", wiring, "from draw import Draw", command="dev", settle=False)
    for reloads, (path, passes) in enumerate([("unused.py", 1), ("colours.py", 2)], 1):
        wait_for(lambda: set(desk.states("edit").values()) == {"Stopped"}, "the end")
        (dev.project / path).write_text("A = 1")
        wait_for(lambda count=reloads: dev.transcript.read_text().count("reloaded edit") == count, "the reload")
        wait_for(lambda: set(desk.states("edit").values()) == {"Stopped"}, "the end")
        assert (dev.project / "seen").read_text().split() == ["0", "1"] * passes


def test_restart_still_restarts_every_node(desk):
    start_chain(desk)
    before = desk.nodes("edit")
    desk.call("restart", "edit")
    assert not {node["pid"] for node in before.values()} & {node["pid"] for node in desk.nodes("edit").values()}
