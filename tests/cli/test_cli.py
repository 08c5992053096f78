"""The command line itself: usage, help, the reference page and `new`. No runtime is needed."""

import ast
import os
import re
import shlex
import subprocess
import sys
import tomllib

import pytest

from support.desk import REPOSITORY, TATOLAB

COMMANDS = ["new", "run", "dev", "devices", "nodes", "streams", "diagnose", "graph", "top", "history", "trace"]
COMMANDS += [
    "ui",
    "tap",
    "logs",
    "exchange",
    "repro",
    "debug",
    "record",
    "replay",
    "export",
    "mcp",
    "stop",
    "start",
    "restart",
    "set",
    "send",
    "rm",
    "expose",
    "runtime",
    "service",
]
COMMANDS += ["join", "leave", "machines", "help", "completion"]

MISUSES = {
    "strems": ["strems", "Nearest: streams"],
    "help tpa": ["tpa", "tap"],
    "--stream a graph": ["--stream cannot come before"],
    "tap a/b/c --cont=3": ["no flag --cont.", "first: --count"],
    "tap a/b/c -x": ["no flag -x."],
    "dev -d": ["no flag -d."],
    "tap": ["CHANNEL is missing"],
    "tap a/b/c d": ['"d" is one argument too many'],
    "tap a/b/c --count": ["--count needs a value"],
    "tap a/b/c --stream --decode": ["--stream needs a value"],
    "tap a/b/c --count 0": ["--count", '"0"', "from 1 to"],
    "tap a/b/c --count -1": ["--count", '"-1"'],
    "tap a/b/c --count 1.5": ["--count", '"1.5"', "whole number"],
    "tap a/b/c --count=": ["--count", '""'],
    "tap a/b/c --count 99999999999999999999": ["--count", "99999999999999999999"],
    "tap a/b/c --max-bag-bytes 1k": ["--max-bag-bytes", '"1k"'],
    "tap a/b/c --window nan": ["--window", '"nan"', "such as 0.5"],
    "tap a/b/c --window 0": ["--window", "above zero"],
    "tap a/b/c --window 1e30": ["--window", '"1e30"'],
    "tap a/b/c --decode=no": ["--decode takes no value"],
    "tap a/b/c -f --window 1": ["--follow takes no --window"],
    "graph --format svg": ["--format takes json", '"svg"'],
    "graph --stream ''": ["--stream takes"],
    "logs": ["--stream", "NAME", "--list"],
    "logs a --stream a": ["one of"],
    "logs --list -f": ["--list"],
    "graph porch": ["porch", "--stream"],
    "logs a --level loud": ["--level", '"loud"', "trace, debug, info, warn, warning or error"],
    "logs a --source c": ["--source", "python, rust or runtime"],
    "logs a --since 10parsecs": ["--since", '"10parsecs"'],
    "logs a --since 1h30": ["--since", '"1h30"'],
    "logs a -nx": ["--count", '"x"'],
    "exchange 7#42": ["--out is missing"],
    "exchange --out o": ["SURFACE_ID or --channel"],
    "exchange 7#42 --channel a/b/c --out o": ["SURFACE_ID or --channel"],
    "exchange a/b/c --out o": ['"a/b/c"', "--channel"],
    "exchange 7#42 --count 2 --out o": ["--count goes with --channel"],
    "exchange --channel a/b/c --every 0 --out o": ["--every", '"0"'],
    "expose a b": ["PORT is missing"],
    "expose a b c --public --remove": ["not both"],
    "replay": ["FILE is missing"],
    "replay a.mcap --speed 0": ["--speed", '"0"', "from 0.001"],
    "replay a.mcap --speed fast": ["--speed", '"fast"'],
    "new": ["DIR is missing"],
    "join": ["URL is missing"],
    "join no:url --tls-cert c.pem": ["--tls-cert and --tls-key go together"],
}


def test_wrong_usage_exits_2_with_one_error_that_names_the_cause(bare_desk):
    for line, parts in MISUSES.items():
        done = bare_desk.call(*shlex.split(line), status=2)
        assert done.stdout == "" and done.stderr.count("error: ") == 1, line
        assert [part for part in parts if part not in done.stderr] == [], f"{line}: {done.stderr}"
    assert list(bare_desk.folder.iterdir()) == []


def test_errors_show_no_secret_and_no_control_character(bare_desk):
    assert "\\x1b[2J" in bare_desk.call("\x1b[2J", status=2).stderr
    assert "hunter2" not in bare_desk.call("run", "a.py", "camera.password=hunter2", status=2).stderr
    assert "rtsp://me:***@cam" in bare_desk.call("graph", "rtsp://me:hunter2@cam/1", status=2).stderr
    assert "hunter2" not in bare_desk.call("run", "--set", os.fsdecode(b"a.token=hunter2\xff"), status=2).stderr


def test_every_command_has_help_with_an_example(bare_desk):
    overview = bare_desk.call("--help").stdout
    assert re.findall(r"^  (\w+)  ", overview, re.MULTILINE) == COMMANDS
    assert bare_desk.call("help").stdout == bare_desk.call(status=2).stderr == overview
    for command in COMMANDS:
        text = bare_desk.call("help", command).stdout
        assert bare_desk.call(command, "--help").stdout == bare_desk.call(command, "--bad", "-h").stdout == text
        assert f"Usage: tatolab {command}" in text and f"Examples:\n  tatolab {command}" in text
        assert max(map(len, text.split("Examples:")[0].splitlines())) <= 80


def test_the_version_is_the_packages(bare_desk):
    version = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]["version"]
    assert bare_desk.call("--version").stdout == f"tatolab {version}\n"


def test_the_reference_page_is_current(bare_desk):
    _, generated = (REPOSITORY / "docs/reference/commands.md").read_text().split("-->\n")
    assert generated == bare_desk.call("help", "--markdown").stdout, "see the comment in docs/reference/commands.md"


def test_stdout_that_is_closed_is_no_error_but_one_that_is_full_is(bare_desk):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "wb") as closed, open("/dev/full", "wb") as full:
        quiet = subprocess.run([TATOLAB, "help"], stdout=closed, stderr=subprocess.PIPE, env=bare_desk.env)
        loud = subprocess.run([TATOLAB, "help"], stdout=full, stderr=subprocess.PIPE, env=bare_desk.env)
    assert (quiet.returncode, quiet.stderr) == (0, b"")
    assert (loud.returncode, loud.stderr) == (1, b"error: cannot write to stdout: No space left on device\n")


def test_looking_launches_no_runtime(bare_desk):
    done = bare_desk.call("streams")
    assert done.stdout == "NAME  STATE  NODES  PROJECT\n" and "no runtime" in done.stderr
    assert "no runtime" in bare_desk.refusal("graph")
    assert "porch" in bare_desk.refusal("graph", "--stream", "porch")
    assert "no tappable channel named a/b/c: no runtime" in bare_desk.refusal("tap", "A/b/c")
    assert "no tappable channel named a/b/c" in bare_desk.refusal("exchange", "--channel", "a/b/c", "--out", "o")
    assert "7#42 is unknown" in bare_desk.refusal("exchange", "7#42", "--out", "o")
    for words in ["stop porch", "rm porch", "restart porch", "expose porch a b", "logs --stream porch"]:
        text = bare_desk.refusal(*words.split())
        assert "porch" in text and "no runtime" in text
    assert bare_desk.ask("streams", "--json") == {"runtime": None, "streams": []}
    assert list(bare_desk.folder.iterdir()) == []


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("deep/down/Front Door/", "front_door"),
        ("it's $HOME", "it_s_home"),
        ("-Café.v2-", "cafe_v2"),
        ("3d", "stream_3d"),
        ("class", "my_class"),
        ("stream", "my_stream"),
        ("日本", "日本"),
        ("ドア・ベル", "ドア_ベル"),
        ("x" * 100, "x" * 63),
    ],
)
def test_new_names_the_stream_after_the_folder(bare_desk, folder, name):
    advice = bare_desk.call("new", "--", folder).stdout
    files = files_in(bare_desk.folder / folder)
    code = {"stream.py", "nodes/__init__.py", "nodes/inverter.py", "tests/test_inverter.py"}
    assert set(files) == code | {"pyproject.toml", ".gitignore", ".streamlib/.gitignore"}
    assert ast.parse(files["stream.py"]).body[-1].name == name
    project = tomllib.loads(files["pyproject.toml"])["project"]
    assert (project["name"], project["dependencies"]) == (name if name.isascii() else "my_stream", ["numpy"])

    (step,) = re.findall(r"^  (cd .*)$", advice, re.MULTILINE)
    arrived = subprocess.check_output(["sh", "-c", f"{step} && pwd -P"], cwd=bare_desk.folder, text=True)
    assert arrived == f"{bare_desk.folder / folder}\n"


@pytest.mark.parametrize("obstacle", ["stream.py", ".gitignore", "nodes/inverter.py", "nodes", "tests"])
def test_new_writes_nothing_when_a_file_is_in_the_way(bare_desk, obstacle):
    path = bare_desk.folder / "mine" / obstacle
    path.parent.mkdir(parents=True)
    path.write_text("mine")
    assert f"already has {obstacle}." in bare_desk.refusal("new", "mine", "--test-pattern")
    assert files_in(bare_desk.folder / "mine") == {obstacle: "mine"}


def test_new_refuses_a_file_and_shares_a_folder(bare_desk):
    (bare_desk.folder / "notes.txt").write_text("mine")
    assert "notes.txt: Not a directory" in bare_desk.refusal("new", "notes.txt")
    bare_desk.call("new", ".")
    assert files_in(bare_desk.folder)["notes.txt"] == "mine" and (bare_desk.folder / "stream.py").exists()


def test_the_launcher_says_how_to_run_a_script(bare_desk):
    bare_desk.call("new", ".", "--test-pattern")
    (bare_desk.folder / "script.py").write_text("import tatolab.stream\ntatolab.connect\n")
    options = {"cwd": bare_desk.folder, "env": bare_desk.env, "capture_output": True, "text": True}
    done = subprocess.run([TATOLAB.with_name("tatolab-python"), "script.py"], check=False, **options)
    assert done.returncode == 2
    (command,) = re.findall(r"`([^`]*script\.py)`", done.stderr)
    subprocess.run(
        command.replace(" python ", f" {shlex.quote(sys.executable)} -S "), shell=True, check=True, **options
    )
