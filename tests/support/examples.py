"""Starting a copy of an example."""

import shutil

from .desk import REPOSITORY, wait_for

SMALL_PATTERN = "--set", "camera.width=160", "--set", "camera.height=90"


def start(desk, example, *flags):
    project = desk.folder / example
    shutil.copytree(REPOSITORY / "examples" / example, project, ignore=shutil.ignore_patterns(".*"))
    name = example.replace("-", "_")
    desk.env.setdefault("MOTION_VIDEO", "pattern")  # never this machine's own camera
    command = desk.background("run", *flags, cwd=project)
    wait_for(lambda: name in desk.streams() or command.poll() is not None, f"the load of {name}")
    assert command.poll() is None, command.transcript.read_text()
    desk.wait_running(name)
