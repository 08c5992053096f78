"""`tatolab repro` and `tatolab debug`."""

import json
import shutil
import subprocess
import sys

import pytest

from support.desk import REPOSITORY, wait_for

NODES = """
import asyncio, ctypes, numpy

@node(interval_ms=5)
class Camera:
    n = 0

    @node.output()
    def out(self): ...

    def process(self, ctx):
        self.n += 1
        frame = ctx.new_frame(4, 4, format="nv12")
        with frame.cpu("nv12") as planes:
            planes[0][:] = self.n % 256
        cloud = ctx.new_array(100, numpy.float32)
        cloud[:] = self.n
        bag = {"n": self.n, "video": frame, "cloud": cloud, "packet": bytes(100_000)}
        ctx.outputs.write("out", bag, timestamp_ns=self.n)

@node(timeout_s=TIMEOUT)
class Picky:
    @node.input(delivery_profile="ordered", capacity=64)
    def inp(self): ...

    def __init__(self, config):
        self.config = config

    def is_the_one(self, ctx):
        bag, stamp = ctx.inputs.read_with_timestamp("inp")
        frame = VideoFrame.from_bag(bag["video"])
        with frame.cpu("nv12") as planes:
            values = {bag["n"], stamp, bag["cloud"][-1], planes[0][0, 0]}
        return frame.format == "nv12" and values == {self.config["bad"]}

    ASYNC def process(self, ctx):
        if self.is_the_one(ctx):
            FAULT
"""
WIRING = """
picky = b.add(Picky, config={"bad": 5, "api_token": "hunter22"}, OPTIONS)
b.connect(b.add(Camera).output("out"), picky.input("inp"))
"""


def run_pytest(desk, file, cwd):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", file]
    env = desk.env | {
        "PYTEST_ADDOPTS": "",
        "PYTHONDONTWRITEBYTECODE": "1",
        "ASAN_OPTIONS": "detect_leaks=0:handle_abort=0",
    }
    return subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize(
    ("fault", "shows", "is_async", "options", "timeout"),
    [
        ("raise ZeroDivisionError('no boxes')", "ZeroDivisionError: no boxes", False, "", None),
        ("await asyncio.sleep(0.2); raise ZeroDivisionError('late')", "ZeroDivisionError: late", True, "", None),
        ("os.kill(os.getpid(), 9)", "", False, "replicas=2", None),
        ("time.sleep(600)", "longer than its timeout_s", False, "", 3),
    ],
    ids=["raises", "async", "crashes_in_a_replica", "times_out"],
)
def test_a_failing_call_fails_as_a_test_until_it_is_mended(desk, fault, shows, is_async, options, timeout):
    nodes = NODES.replace("FAULT", fault).replace("ASYNC ", "async " * is_async).replace("TIMEOUT", str(timeout))
    project = desk.write_project("picky", WIRING.replace("OPTIONS", options), nodes)
    desk.call("run", "-d", cwd=project)

    def has_failed():
        return (picky := desk.nodes("picky")["picky"])["restarts"] or picky["metrics"]["process_errors"]

    wait_for(has_failed, "the failure")
    desk.wait_flowing("picky", "picky", 100)
    done = desk.call("repro", "picky", "picky", "--out", project / "tests/test_it.py")
    assert "1 bag, 2 frames" in done.stdout and "***" in done.stderr
    assert "exists already" in desk.refusal("repro", "picky", "picky", "--out", project / "tests/test_it.py")
    desk.call("rm", "picky")
    assert "hunter22" not in (project / "tests/test_it_data/call.json").read_text()

    failed = run_pytest(desk, project / "tests/test_it.py", desk.folder)
    assert failed.returncode == (1 if shows else -9) and shows in failed.stdout, failed
    (project / "stream.py").write_text((project / "stream.py").read_text().replace(fault, "pass"))
    assert run_pytest(desk, "tests/test_it.py", project).returncode == 0


ECHO = """
@node(timeout_s=2)
class Echo:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    def __init__(self, config):
        self.gain = config["gain"]

    def process(self, ctx):
        bag = ctx.inputs.read("inp")
        if "pause" in bag:
            breakpoint()
        level = bag["level"] * self.gain
        log.info(f"level {level}")
"""


def test_it_keeps_the_config_that_the_call_had_through_a_set_and_a_reload(desk):
    wiring = "b.add(Echo, config={'gain': 2, 'password': 'abc', 'top': 1e999})\nb.add(TestPatternSource, name='bars')"
    project = desk.write_project("echo", wiring, ECHO)
    desk.call("run", "-d", cwd=project)
    assert "has raised, crashed or timed out" in desk.refusal("repro", "echo", "echo", "--out", "test_it.py")
    assert "no Python node" in desk.refusal("repro", "echo", "bars", "--out", "test_it.py")
    desk.call("repro", "echo", "echo", "--out", "notes.txt", status=2)
    desk.call("send", "echo/echo/inp", '{"levle": 1, "n": 3}')
    desk.wait_metric("echo", "echo", "process_errors", bool)
    (finding,) = desk.ask("diagnose", "--json", status=1)["findings"]
    assert "with the keys levle, n" in finding["message"] and "At stream.py:" in finding["message"]
    assert "repro" in [step["operation"] for step in finding["steps"]]
    desk.call("set", "echo", "echo.gain=3")
    desk.call("restart", "echo")
    desk.call("repro", "echo", "echo", "--out", "test_it.py")
    config = json.loads(json.loads((desk.folder / "test_it_data/call.json").read_text())["config_text"])
    assert (config["gain"], config["password"]) == (2, "***")
    assert "KeyError: 'level'" in run_pytest(desk, "test_it.py", desk.folder).stdout


def test_the_sample_of_a_saved_call_still_fails(desk):
    nodes = NODES.replace("FAULT", "raise ZeroDivisionError").replace("ASYNC ", "").replace("TIMEOUT", "None")
    project = desk.write_project("picky", "pass", nodes)
    desk.call("link-sdk", cwd=project)
    shutil.copytree(REPOSITORY / "tests/samples/saved-call-1", project / "tests")
    shutil.move(project / "tests/test_it.py.txt", project / "tests/test_it.py")
    assert "ZeroDivisionError" in run_pytest(desk, "tests/test_it.py", project).stdout


def pause(desk, level):
    desk.call("send", "echo/echo/inp", json.dumps({"pause": 1, "level": level}))
    return wait_for(lambda: desk.nodes("echo")["echo"].get("breakpoint"), "the pause")


def debug(desk):
    return desk.background("debug", "echo", "echo", stdin=subprocess.PIPE)


def test_a_breakpoint_waits_past_the_timeout_and_gives_pdb(desk):
    desk.launch("echo", "b.add(Echo, config={'gain': 2})", ECHO)
    assert pause(desk, 1).startswith("stream.py:")
    desk.wait_logged("echo", "tatolab debug echo echo")
    desk.wait_metric("echo", "echo", "current_call_ns", lambda ns: ns > 2.5e9)
    session = debug(desk)
    session.stdin.write("bag['level'] = 50\nnext\nnext\np 'é', level\ncontinue\np bag['level'] + 1000\nquit\n".encode())
    desk.wait_logged("echo", "level 100")
    desk.call("send", "echo/echo/inp", '{"pause": 1, "level": 7}')
    assert session.wait(45) == 0
    desk.wait_logged("echo", "level 14")
    assert all(words in session.transcript.read_text() for words in ("(Pdb) ", "('é', 100)", "1007"))
    echo = desk.nodes("echo")["echo"]
    assert "breakpoint" not in echo and echo["restarts"] == echo["metrics"]["process_errors"] == 0


def test_a_paused_node_goes_on_when_its_debugger_dies_and_stops_when_told(desk):
    run = desk.launch("echo", "b.add(Echo, config={'gain': 2})", ECHO)
    pause(desk, 1)
    session = debug(desk)
    wait_for(lambda: "(Pdb)" in session.transcript.read_text(), "the prompt")
    assert "another" in desk.refusal("debug", "echo", "echo")
    session.kill()
    desk.wait_logged("echo", "level 2")
    pause(desk, 4)
    desk.call("stop", "echo")
    assert run.wait(45) == 0
    assert "level 8" in run.transcript.read_text() and "killed" not in run.transcript.read_text()


def test_stepping_out_of_an_async_hook_lets_the_node_go_on(desk):
    nodes = """
        import asyncio

        @node(concurrency=2)
        class Echo:
            @node.input(delivery_profile="ordered")
            def inp(self): ...

            async def process(self, ctx):
                bag = ctx.inputs.read("inp")
                breakpoint()
                await asyncio.sleep(0.01)
                log.info(f"level {bag['level']}")
    """
    desk.launch("echo", "b.add(Echo)", nodes)
    pause(desk, 3)
    assert "breakpoint" in desk.refusal("set", "echo", "echo.gain=1")
    session = debug(desk)
    session.stdin.write(b"next\np bag['level'] * 111\nnext\nquit\n")
    assert session.wait(45) == 0 and "333" in session.transcript.read_text()
    desk.wait_logged("echo", "level 3")
    wait_for(lambda: "breakpoint" not in desk.nodes("echo")["echo"], "the pause's end")


def test_the_window_that_an_audio_node_failed_on_is_saved_whole(desk):
    nodes = """
        import numpy

        @node(interval_ms=10)
        class Ramp:
            n = 0

            @node.output()
            def out(self): ...

            def process(self, ctx):
                samples = numpy.arange(self.n, self.n + 80, dtype=numpy.int16)
                about = {"sample_rate": 8000, "channels": 1, "sample_count": 80, "dtype": "i16"}
                about["first_sample_timestamp_ns"] = self.n * 125_000
                ctx.outputs.write("out", about | {"samples": samples.tobytes()})
                self.n = (self.n + 80) % 32000

        WINDOW = AudioWindowContract(sample_rate=8000, dtype="i16", window_size=400)

        @node
        class Loud:
            @node.input(delivery_profile="ordered", capacity=999, audio_window=WINDOW)
            def inp(self): ...

            def process(self, ctx):
                if bag := ctx.inputs.read("inp"):
                    assert numpy.frombuffer(bag["samples"], numpy.int16).tolist() != list(range(400, 800)), "the second"
    """
    desk.launch("loud", "b.connect(b.add(Ramp).output('out'), b.add(Loud).input('inp'))", nodes)
    desk.wait_metric("loud", "loud", "process_errors", bool)
    desk.call("repro", "loud", "loud", "--out", "test_it.py")
    assert "AssertionError: the second" in run_pytest(desk, "test_it.py", desk.folder).stdout
