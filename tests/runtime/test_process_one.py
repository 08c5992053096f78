"""As in a container: a command that is process 1, which gets no default signals and inherits every orphan."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.desk import TATOLAB, wait_for
from support.network import AS_ROOT

NODES = """
    @node(execution="manual")
    class Parent:
        def setup(self, ctx):
            os.system("sh -c 'read line <gate; touch orphan-ended' &")

        def teardown(self, ctx):
            open("torn-down", "w").close()
"""


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@pytest.mark.parametrize("command", ["runtime", "run"])
def test_sigterm_stops_the_stream_in_order(bare_desk, command):
    desk = bare_desk
    project = desk.write_project("boxed", "b.add(Parent)", NODES)
    os.mkfifo(project / "gate")
    user = ["--map-current-user"] if AS_ROOT else []
    unshare = ["unshare", *user, "--pid", "--fork", "--kill-child", "--mount-proc"]
    # A leak check needs to trace its own process, which process 1 may not.
    env = desk.env | {"ASAN_OPTIONS": desk.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
    with subprocess.Popen([*unshare, TATOLAB, command], cwd=project, env=env, stdin=subprocess.DEVNULL) as box:
        try:
            wait_for(desk.runtime_pid, "the runtime's start")
            (first,) = children_of(box.pid)
            if command == "runtime":
                desk.call("run", "-d", cwd=project)
                assert len(children_of(first)) == 2
                (project / "gate").write_text("go\n")
                wait_for(lambda: len(children_of(first)) == 1, "the orphan's collection")
                assert (project / "orphan-ended").exists()
            wait_for(desk.streams, "the load")
            desk.wait_running("boxed")
            os.kill(first, signal.SIGTERM)
            assert box.wait(30) == 0
        finally:
            box.kill()
            # Its ID is one of that namespace, and means another process here.
            wait_for(lambda: not desk.runtime_pid(), "the runtime's end")
    assert (project / "torn-down").exists()
