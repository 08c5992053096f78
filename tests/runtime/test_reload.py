"""What a reload keeps and what it replaces."""

from support.desk import is_alive, wait_for

CHAIN = """
    camera = b.add(TestPatternSource, name="camera", config={{"width": {width}, "height": 8, "fps": 50}})
    step, window = b.add(Forward, name="{step}"), b.add(DisplayWindow, name="window")
    b.connect(camera.output("video"), step.input("inp"), capacity=200)
    b.connect(step.output("out"), window.input("video"))
    b.connect(camera.output("video"), b.add(DisplayWindow, name="direct").input("video"))
    b.expose(step.output("out"))
"""
SLOW_SETUP = """
    @node
    class Forward(Forward):
        def setup(self, ctx):
            while not os.path.exists("go"):
                time.sleep(0.01)
"""


def reload(desk, wiring, nodes=""):
    def load():
        return {record["host_ts"] for record in desk.records("chain")[:1]}

    before = load()
    desk.write_project("chain", wiring, nodes)
    wait_for(lambda: load() not in (before, set()), "the reload")


def once_running(desk):
    desk.wait_running("chain")
    return desk.graph("chain")


def identities(graph):
    return {node["name"]: (node["id"], node["components"]["pid"]) for node in graph["nodes"]}


def test_unchanged_built_ins_run_on_and_readers_elsewhere_rewire(desk):
    desk.launch("chain", CHAIN.format(width=8, step="step"), command="dev")
    desk.launch("afar", 'b.connect(b.remote_output("chain/step/out"), b.add(Drain).input("inp"), capacity=500)')
    desk.wait_flowing("afar", "drain")
    first, far = desk.graph("chain"), desk.link("afar", "drain")

    reload(desk, CHAIN.format(width=8, step="step"), SLOW_SETUP)
    # The source runs on, so what it writes during a setup is queued or counted.
    desk.wait_flowing("chain", "direct", 10)
    assert desk.states("chain")["step"] == "Pending" and desk.link("chain", "step")["metrics"]["queued"] > 0
    (desk.folder / "chain/go").touch()
    second = once_running(desk)
    changed = {name for name, identity in identities(first).items() if identities(second)[name] != identity}
    assert changed == {"step"} and not is_alive(identities(first)["step"][1])
    assert [link["id"] for link in first["links"]] == [link["id"] for link in second["links"]]
    for stream, target in ("chain", "window"), ("chain", "direct"), ("afar", "drain"):
        desk.wait_flowing(stream, target)
    assert (desk.link("afar", "drain")["id"], desk.link("afar", "drain")["metrics"]["dropped"]) == (far["id"], 0)

    reload(desk, CHAIN.format(width=16, step="renamed"))
    third = once_running(desk)
    kept = {name for name, identity in identities(third).items() if identities(second).get(name) == identity}
    assert kept == {"window", "direct"}
    desk.wait_flowing("chain", "window")
    desk.wait_flowing("chain", "direct")
    assert desk.link("afar", "drain")["awaiting_remote_code"] == "no_node"


def test_renaming_the_function_renames_the_stream(desk):
    dev = desk.launch("before", "b.add(Forward)", command="dev")
    source = dev.project / "stream.py"
    source.write_text(source.read_text().replace("def before", "def after"))
    wait_for(lambda: desk.streams() == {"after": "attached"}, "the new name")
    desk.wait_running("after")
