"""Projects as people have them: which Python runs one, its variables, and packages."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

from support.desk import REPOSITORY, parse, wait_for

PROBE = """
import json, os, sys
from tatolab.stream import node, stream

@node
class Probe:
    def process(self, ctx):
        with open("seen.json", "w") as file:
            json.dump({"prefix": sys.prefix, "module": type(self).__module__}, file)
        ctx.finish()
"""
STREAM = "\nfrom tatolab.stream import stream\n@stream\ndef probing(b):\n    b.add(Probe)\n"


def write(desk, files):
    for name, text in files.items():
        path = desk.folder / "project" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return desk.folder / "project"


def make_environment(folder, *, has_numpy=True, at_start=""):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    (packages,) = folder.glob("lib/*/site-packages")
    (packages / "extra.pth").write_text(f"{Path(numpy.__file__).parents[1] if has_numpy else ''}\n{at_start}\n")
    return folder


def run(desk, folder, *words, project=None):
    """What the Probe saw, with the command's log."""
    (seen := (project or folder) / "seen.json").unlink(missing_ok=True)
    log = desk.call("run", "--strict", *words, cwd=folder).stdout
    return parse(seen.read_text()) | {"log": log}


def test_the_first_python_in_the_order_is_taken_and_the_log_says_why(desk):
    project = write(desk, {"stream.py": PROBE + STREAM})

    def assert_taken(prefix, reason, *words):
        seen = run(desk, project, *words)
        assert seen["prefix"] == str(prefix)
        (line,) = [line for line in seen["log"].splitlines() if "The stream's Python is" in line]
        assert f"{prefix}/bin/python" in line and reason in line

    assert "Tatolab's own" in run(desk, project)["log"]
    assert_taken(make_environment(project / "venv"), "the project's venv/")
    for variable in "CONDA_PREFIX", "VIRTUAL_ENV":
        desk.env[variable] = str(make_environment(desk.folder / variable))
        assert_taken(desk.env[variable], variable)
    assert_taken(make_environment(project / ".venv", has_numpy=False), "the project's .venv")
    named = make_environment(desk.folder / "é named", has_numpy=False)
    desk.env["PATH"] = f"{named}/bin:{desk.env['PATH']}"
    assert_taken(named, "--python", "--python", named / "bin/python")
    assert_taken(named, "--python", "--python", named)
    assert_taken(named, "--python", "--python", "python3")
    assert os.path.samefile(run(desk, project, "--python", "../é named/bin/python")["prefix"], named)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"has_numpy": False}, "has no numpy"),
        ({"at_start": "import sys; sys.abiflags = 't'"}, "free-threaded"),
        ({"at_start": "import os; os._exit(3)"}, "status 3"),
        (None, "cannot be run"),
    ],
)
def test_an_unfit_environment_is_passed_over(desk, options, words):
    project = write(desk, {"stream.py": PROBE + STREAM})
    desk.env["VIRTUAL_ENV"] = str(desk.folder / "active")
    if options:
        make_environment(desk.folder / "active", **options)
    make_environment(project / "venv")
    seen = run(desk, project)
    assert seen["prefix"] == str(project / "venv") and words in seen["log"]


def test_a_named_python_that_is_not_there_is_refused(desk):
    project = write(desk, {"stream.py": PROBE + STREAM})
    for typed in "python9.9", "gone/bin/python":
        refusal = desk.refusal("run", "--python", typed, cwd=project)
        assert typed in refusal and "--python" in refusal


def test_a_kept_stream_keeps_its_python(desk):
    project = write(desk, {"stream.py": PROBE + STREAM})
    named = make_environment(desk.folder / "named")
    desk.call("run", "-d", "--python", "../named", cwd=project)
    wait_for(lambda: desk.states("probing") == {"probe": "Stopped"}, "the first run")
    desk.runtime.terminate()
    desk.runtime.wait()
    (project / "seen.json").unlink()
    desk.start_runtime()
    wait_for(lambda: (project / "seen.json").exists() and desk.states("probing")["probe"] == "Stopped", "the second")
    assert os.path.samefile(parse((project / "seen.json").read_text())["prefix"], named)


@pytest.mark.parametrize("line", ["import absent", "from os import absent"])
def test_every_import_error_names_the_python(desk, line):
    desk.env["VIRTUAL_ENV"] = str(make_environment(desk.folder / "active", has_numpy=False))
    late = PROBE.replace("        with open", f"        {line}\n        with open")
    for source in f"{line}\n{PROBE}", late:
        refusal = desk.refusal("run", "--strict", cwd=write(desk, {"stream.py": source + STREAM}))
        logged = desk.call("logs", "probing", "--level", "error", cwd=desk.folder / "project", status=None).stdout
        assert all(words in refusal + logged for words in ("absent", "Tatolab's own", "active has no numpy"))


def test_a_python_without_memfd_create_loads_built_ins(desk):
    project = desk.write_project("bars", "b.add(TestPatternSource)")
    make_environment(project / ".venv", at_start="import os; vars(os).pop('memfd_create', None)")
    desk.call("run", "-d", cwd=project)
    assert desk.states("bars") == {"testpatternsource": "Running"}


def variables_of(desk, stream, node):
    text = Path(f"/proc/{desk.nodes(stream)[node]['pid']}/environ").read_bytes()
    pairs = [entry.partition(b"=") for entry in text.split(b"\0")]
    assert len({name for name, _, _ in pairs}) == len(pairs)
    return {name: value for name, _, value in pairs}


def test_variables_that_the_file_sets_reach_every_node_and_are_not_stored(desk):
    desk.env |= {"CHANGED": "old", "CHANGED_NOT": "same"}
    wiring = """
        os.environb[b"ADDED"] = b"100% \\xff=" + open("value", "rb").read()
        os.environ["CHANGED"] = ""
        os.environ["PYTHONHOME"] = "/for/a/child"
        b.add(TestPatternSource, name="bars")
        b.add(Ticker)
    """
    project = desk.write_project("setter", wiring)
    pids = []
    for value in b"first", b"first", b"second":
        (project / "value").write_bytes(value)
        desk.call("run", "-d", cwd=project)
        pids.append(desk.nodes("setter")["bars"]["pid"])
        for node in "bars", "ticker":
            seen = variables_of(desk, "setter", node)
            assert (seen[b"ADDED"], seen[b"CHANGED"], seen[b"CHANGED_NOT"]) == (b"100% \xff=" + value, b"", b"same")
    assert pids[0] == pids[1] != pids[2]
    assert "ADDED" not in (desk.folder / "state/tatolab/kept/setter.json").read_text()

    os.kill(pids[2], signal.SIGKILL)
    wait_for(lambda: desk.nodes("setter")["bars"]["pid"] not in (None, pids[2]), "the restart")
    desk.wait_running("setter")
    assert variables_of(desk, "setter", "bars")[b"ADDED"].endswith(b"second")


def test_a_stream_file_that_runs_again_in_its_node_changes_a_variable_once(desk):
    desk.env |= {"FLAGS": "-a", "KEY": "k"}
    nodes = """
        os.environ["FLAGS"] += " -b"
        KEY = os.environ.pop("KEY")

        @node
        class Shows:
            def process(self, ctx):
                log.info("seen", flags=os.environ["FLAGS"], late=os.environ["LATE"], key=KEY)
                ctx.finish()
    """
    done = desk.run_to_end("twice", 'os.environ["LATE"] = "1"; b.add(Shows)', nodes, "--strict")
    assert [r["attrs"] for r in done.records if r["message"] == "seen"] == [{"flags": "-a -b", "late": "1", "key": "k"}]


def test_a_replay_and_a_stream_kept_by_an_older_release_take_no_activated_environment(desk):
    project = write(desk, {"stream.py": PROBE + STREAM})
    desk.env["VIRTUAL_ENV"] = str(make_environment(desk.folder / "active"))
    (next(desk.folder.glob("active/lib/*/site-packages")) / "zstandard.py").write_text("1 / 0")
    desk.call("replay", REPOSITORY / "tests/samples/recording-1.mcap", "--speed", 100)

    desk.call("run", "-d", cwd=project)
    desk.runtime.terminate()
    desk.runtime.wait()
    kept = parse((file := desk.folder / "state/tatolab/kept/probing.json").read_text())
    del kept["recipe"]["python"]
    file.write_text(json.dumps(kept))
    desk.start_runtime()
    desk.wait_logged("probing", "Tatolab's own")


@pytest.mark.parametrize(("top", "module"), [("", "..probe"), ("src/", "..probe"), ("src/", "app.probe")])
def test_a_stream_in_a_package(desk, top, module):
    files = {"__init__.py": "", "probe.py": PROBE, "streams/__init__.py": ""}
    files["streams/stream.py"] = f"from {module} import Probe{STREAM}"
    project = write(desk, {"pyproject.toml": "", **{f"{top}app/{name}": text for name, text in files.items()}})
    (packages,) = make_environment(project / ".venv").glob("lib/*/site-packages")
    (packages / "app.py").write_text("raise SystemExit('an installed copy, which is stale')")
    path = f"{top}app/streams/stream.py"
    for words in [path], ["-f", f"{path}:probing"], ["app.streams.stream:probing"], ["app.streams.stream"]:
        assert run(desk, project, *words)["module"] == "app.probe"
    assert run(desk, desk.folder, "app.streams.stream", "--dir", "project", project=project)["module"] == "app.probe"
    assert not list(project.glob(f"{top}app/**/__pycache__"))


def test_a_folder_with_stream_py_is_a_project_even_if_it_is_a_package(desk):
    files = {"porch/__init__.py": "1 / 0", "porch/stream.py": f"from wave import Probe{STREAM}", "porch/wave.py": PROBE}
    project = write(desk, {"pyproject.toml": "", **files})
    assert run(desk, project, "porch/stream.py", project=project / "porch")["module"] == "wave"


def test_a_file_in_a_folder_is_named_by_its_path_from_the_project(desk):
    files = {"apps/cams/__init__.py": "1 / 0", "apps/cams/porch.py": PROBE + STREAM, "apps/cams/porch/x.py": ""}
    assert run(desk, write(desk, {"pyproject.toml": "", **files}), "apps/cams/porch.py")["module"] == "apps.cams.porch"


def test_a_class_in_the_stream_file_of_a_package(desk):
    files = {"src/app/__init__.py": "from .stream import probing", "src/app/stream.py": PROBE + STREAM}
    project = write(desk, {"pyproject.toml": "", **files})
    for target in "src/app/stream.py", "app.stream", "app:probing":
        assert run(desk, project, target)["module"] == "app.stream"


def test_a_stream_file_beside_src_imports_from_it(desk):
    project = write(desk, {"stream.py": "from app.probe import Probe" + STREAM, "src/app/probe.py": PROBE})
    assert run(desk, project)["module"] == "app.probe"


def test_a_project_that_is_itself_a_package_keeps_its_short_names(desk):
    project = write(desk, {"__init__.py": "raise SystemExit('not asked for')", "stream.py": PROBE + STREAM})
    assert run(desk, project)["module"] == "stream"
    write(desk, {"__init__.py": "", "probe.py": PROBE, "stream.py": "from .probe import Probe" + STREAM})
    assert run(desk, project)["module"] == "project.probe"
    (desk.folder / "outside.py").write_text("")
    assert "No module named 'outside'" in desk.refusal("run", cwd=write(desk, {"stream.py": "import outside"}))


def test_a_module_that_is_not_there_is_refused(desk):
    project = write(desk, {"app/__init__.py": "", "needy/__init__.py": "import absent"})
    for target in "app.missing:porch", "missing.stream", "missing:porch":
        assert f"no file or module named {target.partition(':')[0]} " in desk.refusal("run", target, cwd=project)
    assert "No module named 'absent'" in desk.refusal("run", "needy.stream", cwd=project)
