"""Building C nodes with the flags of the `tatolab` under test."""

import shlex
import shutil
import subprocess

from .desk import REPOSITORY, wait_for

STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def compile_with(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr


def flags(desk, *options):
    return shlex.split(desk.call("c-flags", *options).stdout)


def check_the_example(desk):
    project = desk.folder / "c node"
    shutil.copytree(REPOSITORY / "examples/c-node", project, ignore=shutil.ignore_patterns(".*", "build"))
    (project / "build").mkdir()
    line = f"cc {' '.join(STRICT)} imu.c -o build/imu {desk.call('c-flags').stdout.strip()} -lm"
    compile_with("sh", "-c", line, cwd=project)

    run = desk.background("run", "--dir", project, "--set", "imu.swing_hz=5")
    wait_for(lambda: "gyro" in desk.streams() or run.poll() is not None, "the load")
    assert run.poll() is None, run.transcript.read_text()
    turns = lambda: {r["attrs"]["direction"] for r in desk.records("gyro") if r["message"] == "turning"}  # noqa: E731
    wait_for(lambda: turns() == {"left", "right"}, "a turn each way")
    imu = next(node for node in desk.graph("gyro")["nodes"] if node["name"] == "imu")
    assert (imu["type"], imu["config"]) == ("build/imu:Imu", {"rate": 1000, "swing_hz": 5})
    run.terminate()
    run.wait(20)
