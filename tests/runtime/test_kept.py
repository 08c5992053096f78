"""Kept streams, and the files that keep them."""

import json
import shutil
import stat

import pytest

from support.desk import REPOSITORY, is_alive, wait_for

PAIR = 'b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"))'
SAMPLES = REPOSITORY / "tests/samples"


def kept_file(desk, name):
    return desk.folder / f"state/tatolab/kept/{name}.json"


def restart_runtime(desk):
    desk.runtime.kill()
    desk.runtime.wait()
    desk.start_runtime()


def row(desk, name):
    return next(row for row in desk.ask("streams", "--json")["streams"] if row["name"] == name)


def test_a_kept_stream_comes_back_with_its_settings_environment_and_exposure(desk):
    nodes = """
        @node
        class Teller(Ticker):
            def setup(self, ctx):
                log.info("told", word=os.environb[b"WORD"], padding=ctx.config["padding"])
    """
    desk.env["WORD"] = "100% \udcff"
    desk.call(
        "run", "-d", "--name", "Zeta", "--set", "teller.padding=3", cwd=desk.write_project("a", "b.add(Teller)", nodes)
    )
    del desk.env["WORD"]
    assert desk.states("zeta") == {"teller": "Running"}
    desk.call("run", "-d", cwd=desk.write_project("alpha", PAIR))
    desk.call("expose", "zeta", "teller", "out", "--public")
    assert stat.S_IMODE(kept_file(desk, "zeta").stat().st_mode) == 0o600
    pid = desk.nodes("zeta")["teller"]["pid"]

    restart_runtime(desk)
    assert list(desk.streams().items()) == [("zeta", "kept"), ("alpha", "kept")]
    desk.wait_running("zeta")
    wait_for(lambda: not is_alive(pid), "the end of the old node")
    assert desk.wait_logged("zeta", "told")["attrs"] == {"word": {"$bytes": 6, "base64": "MTAwJSD/"}, "padding": 3}
    assert desk.graph("zeta")["exposed"] == [{"node": "teller", "port": "out", "level": "public"}]


def test_stop_start_restart_and_rm_return_once_done(desk):
    project = desk.write_project("pair", PAIR)
    desk.call("run", "-d", cwd=project)
    pids = {node["pid"] for node in desk.nodes("pair").values()}
    desk.call("stop", "pair")
    assert not any(map(is_alive, pids))
    for _ in range(2):
        assert (row(desk, "pair")["state"], row(desk, "pair")["node_count"]) == ("stopped", None)
        assert desk.states("pair") == {"ticker": "Stopped", "drain": "Stopped"}
        assert "not running" in desk.refusal("tap", "pair/ticker/out")
        assert "stopped pair" in desk.call("logs", "--stream", "pair").stdout
        restart_runtime(desk)

    desk.call("start", "pair")
    assert set(desk.states("pair").values()) == {"Running"}
    desk.write_project("pair", PAIR + "\nb.add(Forward)")
    desk.call("restart", "pair")
    assert desk.states("pair") == {"ticker": "Running", "drain": "Running", "forward": "Running"}

    desk.call("rm", "pair")
    assert desk.streams() == {} and not kept_file(desk, "pair").exists()
    assert len(list(project.glob(".streamlib/logs/*.jsonl"))) == 3


def test_only_its_own_project_replaces_a_kept_stream_and_only_if_that_loads(desk):
    project = desk.write_project("pair", PAIR)
    desk.call("run", "-d", cwd=project)
    other = shutil.copytree(project, desk.folder / "other", symlinks=True)
    for where, flags in (other, ["-d"]), (project, []):
        assert f"in use, by a kept stream from {project}" in desk.refusal("run", *flags, cwd=where)

    before = desk.nodes("pair")["drain"]["pid"]
    desk.write_project("pair", "raise ValueError('typo')")
    assert "typo" in desk.refusal("run", "-d", cwd=project)
    assert "typo" in desk.refusal("restart", "pair")
    assert desk.nodes("pair")["drain"]["pid"] == before and desk.streams() == {"pair": "kept"}

    desk.call("run", "-d", cwd=desk.write_project("pair", "b.add(Forward)"))
    assert desk.states("pair") == {"forward": "Running"} and not is_alive(before)


def test_a_lost_project_fails_only_its_stream_until_it_is_back(desk):
    project = desk.write_project("moved", PAIR)
    desk.call("run", "-d", cwd=project)
    desk.call("run", "-d", cwd=desk.write_project("fine", PAIR))
    stored = kept_file(desk, "moved").read_bytes()
    project.rename(desk.folder / "away")
    restart_runtime(desk)
    wait_for(lambda: desk.streams() == {"moved": "failed", "fine": "kept"}, "the failure")
    assert f"project folder {project}: No such file" in row(desk, "moved")["failed_because"]
    assert "No such file" in desk.refusal("start", "moved")
    assert kept_file(desk, "moved").read_bytes() == stored and not project.exists()
    desk.wait_running("fine")

    (desk.folder / "away").rename(project)
    wait_for(lambda: row(desk, "moved")["node_count"], "the next try")
    assert (row(desk, "moved")["state"], row(desk, "moved")["failed_because"]) == ("kept", None)


DAMAGE = {
    "empty": (b"", "damaged"),
    "cut": (b'{"version": 1, "recipe": {"environment": ["KEY=hunter22', "damaged"),
    "noise": (bytes(range(256)), "damaged"),
    "hollow": (b'{"version": 1, "recipe": {}}', "incomplete"),
    "future": (b'{"version": 99}', "newer Tatolab"),
}


def test_a_damaged_file_fails_only_its_stream_and_is_left_alone(desk):
    desk.call("run", "-d", cwd=desk.write_project("fine", PAIR))
    for name, (contents, _) in DAMAGE.items():
        kept_file(desk, name).write_bytes(contents)
    restart_runtime(desk)
    desk.wait_running("fine")
    assert len(desk.ask("graph")["streams"]) == 1 + len(DAMAGE)
    for name, (contents, words) in DAMAGE.items():
        because = row(desk, name)["failed_because"]
        assert words in because and str(kept_file(desk, name)) in because and "hunter22" not in because
        assert words in desk.refusal("start", name)
        assert "in use" in desk.refusal("run", "-d", "--name", name, cwd=desk.folder / "fine")
        desk.call("stop", name)
        assert desk.streams()[name] == "failed" and kept_file(desk, name).read_bytes() == contents
    desk.call("rm", "cut")
    assert not kept_file(desk, "cut").exists()


def test_a_stream_that_cannot_be_stored_says_so_until_it_is(desk):
    (desk.folder / "state/tatolab/kept").write_text("in the way")
    slow = """
        @node
        class Drain(Drain):
            def setup(self, ctx):
                time.sleep(2.5)  # past the runtime's next try
    """
    assert "only until the runtime stops" in desk.refusal("run", "-d", cwd=desk.write_project("pair", PAIR, slow))
    assert "kept" in row(desk, "pair")["not_stored_because"]
    assert "not_stored" in [finding["code"] for finding in desk.ask("diagnose", "--json", status=None)["findings"]]
    (desk.folder / "state/tatolab/kept").unlink()
    wait_for(lambda: "not_stored_because" not in row(desk, "pair"), "another try")
    assert json.loads(kept_file(desk, "pair").read_text())["version"] == 1


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("kept-*.json")), ids=lambda path: path.stem)
def test_every_version_of_the_kept_file_opens(bare_desk, sample):
    desk = bare_desk
    kept = json.loads(sample.read_text())
    kept["recipe"]["project"] = str(desk.write_project("pair", PAIR))
    for_sanitizers = [name for name in desk.env if name.endswith("SAN_OPTIONS") or name == "LD_PRELOAD"]
    kept["recipe"]["environment"] += [f"{name}={desk.env[name]}" for name in for_sanitizers]
    kept_file(desk, "sample").parent.mkdir(parents=True)
    kept_file(desk, "sample").write_text(json.dumps(kept))
    assert desk.streams() == {"sample": "stopped"}

    desk.start_runtime()
    assert desk.states("sample") == {"ticker": "Stopped", "drain": "Stopped"}
    desk.call("start", "sample")
    graph = desk.graph("sample")
    assert graph["nodes"][0]["config"] == {"padding": 5}
    assert graph["exposed"] == [{"node": "ticker", "port": "out", "level": "private"}]
    desk.wait_flowing("sample", "drain")


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("log-*.jsonl")), ids=lambda path: path.stem)
def test_every_version_of_the_log_opens(bare_desk, sample):
    assert bare_desk.call("logs", sample, "--json").stdout == sample.read_text()
    (line,) = bare_desk.call("logs", sample, "--level", "warn", "--source", "python").stdout.splitlines()
    assert line.split()[-4:] == ["meter:", "too", "dark", "mean=7.5"]


def test_a_replacement_that_is_stopped_before_it_starts_is_refused(desk):
    nodes = """
        @node(interval_ms=5)
        class Ticker(Ticker):
            def teardown(self, ctx):
                open("leaving", "w").close()
                while not os.path.exists("go"):
                    time.sleep(0.01)
    """
    project = desk.write_project("pair", PAIR, nodes)
    desk.call("run", "-d", cwd=project)
    second = desk.background("run", "-d", "--set", "ticker.padding=1", cwd=project)
    wait_for((project / "leaving").exists, "the old node's teardown")
    desk.background("stop", "pair")
    assert second.wait(20) == 1 and "stopped before" in second.transcript.read_text()
    (project / "go").touch()


def test_renaming_the_function_replaces_the_kept_stream(desk):
    project = desk.write_project("before", "b.add(Forward)")
    desk.call("run", "-d", cwd=project)
    desk.call("run", "-d", "--name", "named", cwd=project)
    source = project / "stream.py"
    source.write_text(source.read_text().replace("def before", "def after"))
    done = desk.call("run", "-d", cwd=project)
    assert "replaces before" in done.stdout + done.stderr
    assert desk.streams() == {"named": "kept", "after": "kept"} and not kept_file(desk, "before").exists()
    assert "nothing is linked to its inputs" in desk.call("logs", "--stream", "after", "--level", "warn").stdout


def test_a_rename_that_is_refused_leaves_the_stream_and_its_file(desk):
    project = desk.write_project("before", PAIR)
    desk.call("run", "-d", cwd=project)
    stored, pids = kept_file(desk, "before").read_text(), [node["pid"] for node in desk.nodes("before").values()]
    wide = """
        ports = {f"o{i}": node.output(name=f"o{i}")(lambda self: None) for i in range(256)}
        Wide = node(type("Wide", (), {"__module__": __name__, **ports}))
    """
    source = desk.write_project("before", "for _ in range(16): b.add(Wide)", wide) / "stream.py"
    source.write_text(source.read_text().replace("def before", "def after"))
    assert "limit" in desk.refusal("run", "-d", cwd=project)
    assert desk.streams() == {"before": "kept"} and kept_file(desk, "before").read_text() == stored
    assert all(map(is_alive, pids))


@pytest.mark.parametrize("flags", [[], ["--name", "named"]], ids=["own-name", "other-name"])
def test_a_second_function_in_its_file_does_not_stop_it_loading(desk, flags):
    project = desk.write_project("pair", PAIR)
    desk.call("run", "-d", *flags, cwd=project)
    with (project / "stream.py").open("a") as source:
        source.write("\n@stream\ndef another(b):\n    b.add(Forward)\n")
    restart_runtime(desk)
    (name,) = wait_for(lambda: [name for name, state in desk.streams().items() if state == "kept"], "its return")
    desk.call("restart", name)
    assert list(desk.nodes(name)) == ["ticker", "drain"]


def test_start_runs_a_finished_stream_again(desk):
    wiring = (
        'b.connect(b.add(Flood, config={"limit": 2}).output("out"), b.add(Drain, config={"file": "seen"}).input("inp"))'
    )
    project = desk.write_project("job", wiring)
    for passes, command in enumerate([("run", "-d"), ("start", "job")], 1):
        desk.call(*command, cwd=project)
        wait_for(lambda: set(desk.states("job").values()) == {"Stopped"}, "the finish")
        assert (project / "seen").read_text().split() == passes * ["0", "1"]
