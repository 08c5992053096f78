"""A stop runs every `teardown`, and the exit status never claims more than happened."""

import os
import signal

from support.c_nodes import STRICT, compile_with, flags
from support.desk import REPOSITORY, wait_for
from support.footage import ffmpeg

SLEEPER = """
    @node(interval_ms=1)
    class Sleeper:
        def process(self, ctx):
            try:
                open("asleep", "w").close()
                time.sleep(1000)
            except Exception:
                time.sleep(1000)

        def teardown(self, ctx):
            open("torn down", "w").close()
"""


def test_a_call_that_sleeps_is_interrupted_so_that_teardown_runs(desk):
    program = desk.folder / "sleeper"
    compile_with("cc", *STRICT, REPOSITORY / "tests/node/c_nodes/sleeper.c", "-o", program, *flags(desk))
    run = desk.launch("nap", f'b.add(Sleeper)\nb.add(native_node("{program}"), name="in-c")', SLEEPER)
    wait_for(lambda: all((run.project / name).exists() for name in ("asleep", "asleep in C")), "the calls")
    run.terminate()
    run.wait(30)
    assert (run.project / "torn down").exists() and (run.project / "torn down in C").exists()
    assert run.transcript.read_text().count("interrupting `process`") == 2


def test_strict_fails_when_a_teardown_is_cut_short(desk):
    nodes = """
        @node(interval_ms=50)
        class Stubborn(Ticker):
            def teardown(self, ctx):
                time.sleep(1000)
    """
    run = desk.launch("mule", "b.add(Stubborn)", nodes, flags=["--strict"])
    run.send_signal(signal.SIGINT)
    assert run.wait(30) == 1
    assert "stubborn was killed, as it did not end in time" in run.transcript.read_text()


def test_a_file_that_was_begun_again_fails_the_run(desk):
    ffmpeg("-f lavfi -i testsrc=s=32x32:r=10:d=10 -c:v ffv1", desk.folder / "film.mkv")
    nodes = """
        @node
        class Held(Drain):
            def process(self, ctx):
                super().process(ctx)
                open("begun", "w").close()
                while not os.path.exists("go"):
                    time.sleep(0.01)
    """
    wiring = """
        film = b.add(FileSource, name="film", config={"path": "../film.mkv", "realtime": False}).output("video")
        b.connect(film, b.add(Held).input("inp"), delivery_profile="lossless", capacity=2)
    """
    run = desk.launch("batch", wiring, nodes)
    wait_for((run.project / "begun").exists, "the first frame")
    os.kill(desk.nodes("batch")["film"]["pid"], signal.SIGKILL)
    wait_for(lambda: desk.nodes("batch")["film"]["restarts"], "the restart")
    (run.project / "go").touch()
    assert run.wait(30) == 1
    assert "film failed partway and began its file again" in run.transcript.read_text()
