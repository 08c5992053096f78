"""`run`, the runtime that it launches, and the commands that manage streams."""

import os
import shutil
import signal
import subprocess
import time

import pytest

from support.desk import TATOLAB, is_alive, next_line, open_files, wait_for

PAIR = 'b.connect(b.add(Ticker).output("out"), b.add(Drain).input("inp"))'

GREETER = """
@node(interval_ms=10)
class Greeter:
    def __init__(self, config):
        self.config = config

    def process(self, ctx):
        log.info("hello", folder=os.getcwd(), **self.config)
        ctx.finish()
"""

LEAVER = """
@node(interval_ms=10)
class Leaver:
    def __init__(self, config):
        self.pause = config.get("pause", 0)

    def process(self, ctx): ...

    def teardown(self, ctx):
        log.info("last words")
        time.sleep(self.pause)
"""


def test_a_new_project_runs_and_inverts(bare_desk):
    import numpy
    from PIL import Image

    advice = bare_desk.call("new", "fresh", "--test-pattern").stdout
    run = bare_desk.background("run", cwd=bare_desk.folder / "fresh")
    wait_for(lambda: "inverter: ready to invert share=0.5" in run.transcript.read_text(), "the node's record")
    bare_desk.wait_running("fresh")
    bare_desk.wait_flowing("fresh", "window")
    (inverted,) = bare_desk.call(*advice.splitlines()[-1].split()[1:]).stdout.split()
    (plain,) = bare_desk.call("exchange", "--channel", "fresh/camera/video", "--out", "frames").stdout.split()
    inverted, plain = (numpy.asarray(Image.open(bare_desk.folder / path)) for path in (inverted, plain))
    assert (inverted[0, 0, :3] == 255 - plain[0, 0, :3]).all() and (inverted[0, -1] == plain[0, -1]).all()


def test_run_prints_the_log_on_stdout_and_the_loaders_words_on_stderr(desk):
    flags = "--name", "Other Name", "--set", "greeter.a=1", "--set=greeter.b=two words"
    done = desk.run_to_end("greet", 'print("loading \\x1b[2J")\nb.add(Greeter)', GREETER, *flags)
    assert f' info  greeter: hello folder={done.project} a=1 b="two words"\n' in done.stdout
    assert done.stderr == "loading \\x1b[2J\n"
    assert {record["stream"] for record in done.records} == {"other-name"}


def test_the_project_is_found_from_a_file_or_a_folder(desk):
    project = desk.write_project("greet", "b.add(Greeter)", GREETER)
    source = (project / "stream.py").read_text()
    (project / "deep/er").mkdir(parents=True)
    (project / "deep/er/two.py").write_text(f"{source}\n@stream\ndef second(b):\n    b.add(Greeter, name='other')\n")
    (desk.folder / "link").symlink_to(project)
    (desk.folder / "loose").mkdir()
    (desk.folder / "loose/one.py").write_text(source.replace("from parts import *", ""))
    for words, expected in {
        "--dir link": f"greeter: hello folder={project}",
        "greet": f"greeter: hello folder={project}",
        "greet/deep/er/two.py:second": f"other: hello folder={project}",
        "deep/er/two.py:second --dir greet": f"other: hello folder={project}",
        "loose/one.py": f"greeter: hello folder={desk.folder}/loose",
        "loose/one.py --dir greet": f"greeter: hello folder={project}",
    }.items():
        assert f"{expected}\n" in desk.call("run", *words.split()).stdout, words


def test_a_file_that_is_not_there_launches_no_runtime(bare_desk):
    project = bare_desk.write_project("pair", PAIR)
    assert f"no stream.py in {bare_desk.folder}. " in bare_desk.refusal("run")
    assert "tatolab new" in bare_desk.refusal("dev")
    assert "Python files: stream.py, parts.py" in bare_desk.refusal("run", "pair/strem.py")
    assert "nowhere: No such file" in bare_desk.refusal("run", "--dir", "nowhere")
    assert "not a folder" in bare_desk.refusal("run", "--dir", "pair/stream.py")
    project.rename(bare_desk.folder / os.fsdecode(b"caf\xe9"))
    assert "caf\\xe9 is not valid UTF-8" in bare_desk.refusal("run", "--dir", os.fsdecode(b"caf\xe9"))
    assert not bare_desk.runtime_pid()


def test_a_stream_that_does_not_load_gets_one_error_and_leaves_nothing(desk):
    project = desk.write_project("bad", "raise ValueError('no luck')")
    for command in (["run"], ["run", "-d"], ["dev", "--strict"]):
        text = desk.refusal(*command, cwd=project)
        assert text.startswith("error: ") and "stream.py:" in text and "ValueError: no luck" in text
    desk.write_project("bad", "b.add(TestPatternSource, name='camera')")
    assert "width" in desk.refusal("run", "--set", "camera.widht=3", cwd=project)
    assert "camera" in desk.refusal("run", "--set", "camra.width=3", cwd=project)
    assert "bad" in desk.refusal("run", "stream.py:nope", cwd=project)
    assert desk.streams() == {}


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_stream_and_its_last_records_are_printed(desk, how):
    run = desk.launch("leave", "b.add(Leaver)", LEAVER)
    run.send_signal(how)
    assert run.wait(20) == 0
    assert "leaver: last words" in run.transcript.read_text() and desk.streams() == {}


def test_a_second_signal_does_not_wait(desk):
    run = desk.launch("leave", "b.add(Leaver, config={'pause': 60})", LEAVER)
    run.send_signal(signal.SIGINT)
    wait_for(lambda: "last words" in run.transcript.read_text(), "the teardown")
    time.sleep(0.1)  # any sooner, it counts as an echo of the first
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == -signal.SIGINT


def test_an_ignored_sigint_still_ends_it_but_nohup_is_respected(desk):
    project = desk.write_project("pair", PAIR)
    command = ["sh", "-c", 'trap "" INT HUP; exec "$0" run', TATOLAB]
    run = subprocess.Popen(command, cwd=project, env=desk.env, stdout=subprocess.DEVNULL)
    desk.children.append(run)
    wait_for(desk.streams, "the load")
    run.send_signal(signal.SIGHUP)
    desk.wait_flowing("pair", "drain", 20)
    run.send_signal(signal.SIGINT)
    assert run.wait(20) == 0


def test_a_signal_during_a_slow_import_ends_the_loader(desk):
    project = desk.write_project("slow", "print(os.getpid())\ntime.sleep(60)")
    run = desk.background("run", cwd=project)
    loader = int(wait_for(run.transcript.read_text, "the import"))
    run.terminate()
    assert run.wait(20) == 0
    wait_for(lambda: not is_alive(loader), "the loader's end")


def test_a_pipe_that_closes_or_stalls_does_not_keep_the_stream(desk):
    run = desk.background("run", cwd=desk.write_project("pair", PAIR), stdout=subprocess.PIPE)
    next_line(run.stdout)
    run.stdout.close()
    assert run.wait(20) == 0 and run.transcript.read_text() == "" and desk.streams() == {}

    chatter = "@node(interval_ms=5)\nclass Chatter:\n    def process(self, ctx):\n        log.info('x' * 8000)\n"
    run = desk.background("run", cwd=desk.write_project("chat", "b.add(Chatter)", chatter), stdout=subprocess.PIPE)
    wait_for(desk.streams, "the load")
    wait_for(lambda: len(desk.records("chat")) > 40, "more than a pipe holds")
    run.terminate()
    assert run.wait(20) == 0 and desk.streams() == {}
    run.stdout.close()


def test_strict_exits_1_with_the_failure(desk):
    raiser = "@node(interval_ms=10)\nclass Raiser:\n    def process(self, ctx):\n        raise KeyError('lost')\n"
    done = desk.run_to_end("bad", "b.add(Raiser)", raiser, "--strict", status=1)
    assert done.stderr.startswith("error: --strict") and "raiser" in done.stderr
    assert "\n    Traceback" in done.stdout


@pytest.mark.parametrize(("how", "cause"), [(signal.SIGTERM, "shut down"), (signal.SIGKILL, "lost the runtime")])
def test_run_exits_1_when_the_runtime_goes(desk, how, cause):
    run = desk.launch("pair", PAIR)
    desk.runtime.send_signal(how)
    assert run.wait(20) == 1
    assert cause in run.transcript.read_text().split("error: ")[1]


def test_racing_commands_launch_one_runtime_that_is_cut_loose(bare_desk):
    projects = [bare_desk.write_project(f"pair{index}", PAIR) for index in range(3)]
    with open(bare_desk.folder / "inherited", "w") as file:
        runs = [
            bare_desk.background("run", "-d", cwd=project, stdout=subprocess.PIPE, pass_fds=[file.fileno()])
            for project in projects
        ]
    # These end only if the runtime has not kept the pipes open.
    assert [run.communicate(timeout=30)[0] for run in runs] == [b"started pair%d\n" % index for index in range(3)]
    assert bare_desk.streams() == {project.name: "kept" for project in projects}

    pid = bare_desk.runtime_pid()
    assert os.getsid(pid) not in (os.getsid(0), pid) and os.readlink(f"/proc/{pid}/cwd") == "/"
    held = set(open_files(pid).values())
    assert not held & {file.name, *(str(run.transcript) for run in runs)}
    assert "already" in bare_desk.refusal("runtime")


def test_a_runtime_that_cannot_start_says_why(bare_desk):
    (bare_desk.folder / "state").write_text("a file in the state folder's place")
    text = bare_desk.refusal("run", cwd=bare_desk.write_project("pair", PAIR))
    assert text.startswith("error: cannot launch the runtime: ") and "state/tatolab: Not a directory" in text
    (bare_desk.folder / "state").unlink()


def test_a_suspended_runtime_is_reported(desk):
    desk.runtime.send_signal(signal.SIGSTOP)
    assert f"(pid {desk.runtime.pid}) does not answer" in desk.refusal("graph")


def test_the_commands_that_manage_a_stream(desk):
    project = desk.write_project("pair", PAIR)
    desk.call("run", "-d", cwd=project)
    assert desk.call("streams").stdout == f"NAME  STATE  NODES  PROJECT\npair  kept   2      {project}\n"

    assert desk.call("expose", "PAIR", "ticker", "out", "--public").stdout == "pair/ticker/out is public\n"
    assert desk.graph("pair")["exposed"] == [{"node": "ticker", "port": "out", "level": "public"}]
    desk.call("expose", "pair", "ticker", "out", "--remove")
    assert desk.graph("pair")["exposed"] == []

    before = desk.nodes("pair")
    assert desk.call("restart", "pair", "drain").stdout == "restarted pair/drain\n"
    after = desk.nodes("pair")
    assert after["ticker"]["pid"] == before["ticker"]["pid"] and after["drain"]["pid"] != before["drain"]["pid"]

    for words, choice in {"stop par": "pair", "graph --stream par": "pair", "restart pair dran": "drain"}.items():
        assert choice in desk.refusal(*words.split()).replace(words.split()[-1] + " ", "")
    assert desk.call("stop", "pair").stdout == "stopped pair\n"
    assert desk.call("streams").stdout.splitlines()[1] == f"pair  stopped  -      {project}"
    desk.call("start", "pair")
    assert desk.streams() == {"pair": "kept"}
    desk.call("rm", "pair")
    assert desk.streams() == {}


def test_kept_streams_are_listed_stopped_and_removed_with_no_runtime(desk):
    for name in ("one", "two", "three"):
        desk.call("run", "-d", cwd=desk.write_project(name, "b.add(Ticker)"))
    desk.runtime.terminate()
    assert desk.runtime.wait(20) == 0
    kept = desk.folder / "state/tatolab/kept"
    (kept / "torn.json").write_text('{"version": 1, "rec')

    assert desk.streams() == {"one": "stopped", "two": "stopped", "three": "stopped", "torn": "failed"}
    assert "torn failed: " in desk.call("streams").stderr
    assert desk.records("one")[0]["stream"] == "one"
    assert "Kept streams: two" in desk.refusal("rm", "twoo")
    desk.call("stop", "one")
    desk.call("rm", "two")
    desk.call("stop", "torn")
    assert (kept / "torn.json").read_text() == '{"version": 1, "rec' and not desk.runtime_pid()

    desk.call("start", "three")
    assert desk.streams() == {"one": "stopped", "three": "kept", "torn": "failed"}
    shutil.rmtree(desk.folder / "one")
    assert str(desk.folder / "one") in desk.refusal("start", "one")


def test_starting_warns_of_failed_nodes_and_graph_advises_start(desk):
    nodes = """
        @node
        class Broken:
            def setup(self, ctx): raise OSError("no camera")
    """
    project = desk.write_project("porch", "b.add(Broken); b.add(Ticker)", nodes)
    for words in "run -d", "restart porch", "restart porch broken", "stop porch", "start porch":
        text = desk.call(*words.split(), cwd=project).stderr
        if words == "stop porch":
            assert text == ""
            continue
        assert text.count("warning: ") == 1 and "broken" in text and "OSError: no camera" in text, words
        assert "`tatolab logs --stream porch --processor broken`" in text
    desk.runtime.terminate()
    desk.runtime.wait(20)
    assert "`tatolab start porch`" in desk.refusal("graph", "--stream", "porch")
    assert "tatolab start" not in desk.refusal("graph", "--stream", "other")
