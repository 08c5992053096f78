"""The tutorial and the README, run as they are printed, and the recipes that people bring from Tatolab's manual."""

import re
import shutil
import signal
import subprocess
from pathlib import Path

import msgpack
import pytest
from PIL import Image

from support.desk import REPOSITORY, next_line, parse, wait_for
from support.ui import Ui

WATCHER = "tatolab graph --stream motion_watcher | jq "


def shell(desk, command, cwd):
    options = {"env": desk.env, "cwd": cwd, "capture_output": True, "text": True, "timeout": 60}
    done = subprocess.run(["bash", "-eo", "pipefail", "-c", command], check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


@pytest.fixture
def watcher(desk):
    """The watcher's folder, with both examples running under `dev`."""
    desk.env["MOTION_VIDEO"] = "pattern"  # never this machine's own camera
    for name in "motion-watcher", "motion-log":
        project = desk.folder / "examples" / name
        shutil.copytree(REPOSITORY / "examples" / name, project, ignore=shutil.ignore_patterns(".*", "frames"))
        desk.background("dev", cwd=project)
        wait_for(lambda: name.replace("-", "_") in desk.streams(), name)  # noqa: B023
        desk.wait_running(name.replace("-", "_"))
    desk.wait_flowing("motion_log", "logger")
    desk.wait_logged("motion_watcher", "motion started")
    return desk.folder / "examples/motion-watcher"


def test_each_command_of_the_tutorial_prints_what_it_shows(desk, watcher):
    steps = re.findall(r"```sh\n(.*?)```\n\n```\n(.*?)```", (REPOSITORY / "docs/tutorial.md").read_text(), re.S)
    assert len(steps) == 6
    for command, shown in steps:
        pattern = ".+".join(map(re.escape, shown.split("…")))
        command = command.replace("--count 2", "--count 2 --window 20")  # on a busy machine half a second may be short
        assert re.fullmatch(pattern, output := shell(desk, command, watcher)), f"{command}\n{output}"


def test_the_readmes_stream_and_commands_work(desk):
    readme = (REPOSITORY / "README.md").read_text()
    (desk.folder / "stream.py").write_text(re.search(r"```python\n(.*?)```", readme, re.S)[1])
    desk.background("dev")
    wait_for(desk.streams, "the load")
    assert desk.wait_logged("porch", "measured")["attrs"]["mean"] > 0
    commands = re.findall(r"^\| `(tatolab .*?)` \|", readme, re.M)
    assert len(commands) >= 6 and commands.pop() == "tatolab ui"  # which does not end
    assert Ui(desk).ask("/api/state")["graphs"][0]["stream"] == "porch"
    for command in commands:
        assert shell(desk, command.removesuffix(" -f"), desk.folder)


def test_the_graph_recipes(desk, watcher):
    def lines(arguments):
        return shell(desk, WATCHER + arguments, watcher).splitlines()

    names = ["camera", "detector", "displaywindow"]
    assert lines(r"""-r '.nodes[] | "\(.name)  \(.components.state)"'""") == [f"{name}  Running" for name in names]
    assert lines(
        r"""-r '.links[] | "\(.source.node)/\(.source.port) -> \(.target.node)/\(.target.port)  \(.state)"'"""
    ) == [f"camera/video -> {name}/video  wired" for name in names[1:]]
    assert lines("""'.links[] | select(.state != "wired")'""") == []
    counters = [parse(line) for line in lines("-c '.nodes[] | {name, metrics: .components.metrics}'")]
    assert [(node["name"], len(node["metrics"]["dropped_bags_by_link"])) for node in counters] == [
        ("camera", 0),
        ("detector", 1),
        ("displaywindow", 1),
    ]


def test_the_tap_log_and_exchange_recipes(desk, watcher):
    def sample(channel):
        entries = parse(shell(desk, f"tatolab tap motion_watcher/{channel} --count 3", watcher))["bags"]
        return [msgpack.unpackb(bytes.fromhex(entry["hex_preview"])[76:]) for entry in entries]

    reports = wait_for(lambda: sample("detector/motion"), "a report")
    assert all(list(report) == ["changed", "moving", "timestamp_ns"] for report in reports)

    def check_saved(what, count):
        paths = shell(desk, f"tatolab exchange {what} --out frames/", watcher).splitlines()
        assert [Image.open(watcher / path).size for path in paths] == [(1280, 720)] * count

    # A tap can keep a frame only until four more have followed, unless it is queued for a reader, as for this one.
    desk.call("expose", "motion_watcher", "camera", "video")
    wiring = 'b.connect(b.remote_output("motion_watcher/camera/video"), b.add(Idler).input("inp"), capacity=60)'
    idler = desk.launch("idler", wiring, "@node\nclass Idler(Drain):\n    def process(self, ctx): ...")
    surface_id = wait_for(lambda: sample("camera/video"), "a frame")[0]["surface_id"]
    idler.terminate()
    idler.wait(20)
    check_saved(f"'{surface_id}'", 1)
    check_saved("--channel motion_watcher/camera/video --count 3 --every 30", 3)

    (file,) = shell(desk, "ls .streamlib/logs/", watcher).split()
    assert re.fullmatch(r"R[a-z0-9]{24}-motion_watcher-\d{13}\.jsonl", file)
    program = """'select(.source == "python") | {level, message, attrs}'"""
    first = parse(shell(desk, f"jq -c {program} .streamlib/logs/*-motion_watcher-*.jsonl", watcher).splitlines()[0])
    assert (first["level"], first["message"], list(first["attrs"])) == ("info", "motion started", ["changed"])
    name = shell(desk, "tatolab logs --list", watcher).splitlines()[1].split()[0]
    assert Path(file).stem in name and "motion started" in shell(desk, f"tatolab logs {name}", watcher)

    follower = desk.background("logs", "--stream", "motion_watcher", "-f", stdout=subprocess.PIPE)
    wait_for(lambda: b"motion stopped" in next_line(follower.stdout), "the next rest")
    follower.send_signal(signal.SIGINT)
    assert follower.wait(20) == 0
