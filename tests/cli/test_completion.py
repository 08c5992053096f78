"""`nodes`, the help's examples, and Tab in the three real shells."""

import os
import pty
import re
import select
import shlex
import subprocess
from functools import partial

import pytest

from support.desk import REPOSITORY, Desk, answer_in_time, wait_for

TAB_PATIENCE = 1  # seconds, after which completion offers nothing
# What is typed, and the line after one Tab.
CASES = {
    "exch": "exchange",
    "help exch": "help exchange",
    "tap --dec": "tap --decode",
    "logs --level de": "logs --level debug",
    "logs -fn 5 --stream=po": "logs -fn 5 --stream=porch",
    "nodes TestP": "nodes TestPatternSource",
    "stop po": "stop porch",
    "restart 'Porch' inv": "restart Porch inverter",
    "expose porch inverter i": "expose porch inverter inverted",
    "tap porch/c": "tap porch/camera/video",
    "exchange --stream porch --channel inv": "exchange --stream porch --channel inverter/inverted",
    "send porch/inv": "send porch/inverter/video",
    "run stre": "run stream.py",
    "run --dir no": "run --dir nodes/",
    "run --dir=no": "run --dir=nodes/",
    "restart '$(touch ran)' inv": "restart '$(touch ran)' inv",
}
# Each starts the shell, and binds Ctrl-T to print the line and clear it.
SHELLS = {
    "bash": (
        ["bash", "--norc", "-i"],
        r"""source <(tatolab completion bash); bind -x '"\C-t": echo "<""<$READLINE_LINE>>"; READLINE_LINE='""",
    ),
    "zsh": (
        ["zsh", "-fi"],
        "autoload compinit; compinit -uD; source <(tatolab completion zsh); "
        """show() { print -r "<""<$BUFFER>>"; BUFFER= }; zle -N show; bindkey '^T' show""",
    ),
}


@pytest.fixture(scope="module")
def porch(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("porch").resolve())
    desk.env = {key: value for key, value in desk.env.items() if not re.match("XDG_(CONFIG|DATA|CACHE)", key)}
    desk.env.update(HOME=str(desk.folder), TERM="dumb")
    desk.project = desk.folder / "porch"
    try:
        desk.start_runtime()
        desk.call("new", "porch", "--test-pattern")
        desk.call("run", "-d", "--set", "camera.width=32", "--set", "camera.height=24", cwd=desk.project)
        yield desk
    finally:
        desk.close()


def read_until(terminal, pattern):
    text = b""
    while not (found := re.search(pattern, text)):
        assert select.select([terminal], [], [], 20)[0], text
        text += os.read(terminal, 4096)
    return found


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_the_line(porch, shell):
    command, setup = SHELLS[shell]
    terminal, other_end = pty.openpty()
    ends = {"stdin": other_end, "stdout": other_end, "stderr": other_end}
    child = subprocess.Popen(["setsid", "-c", *command], cwd=porch.project, env=porch.env, **ends)

    def complete(typed):
        def press_tab():
            os.write(terminal, f"tatolab {typed}\t\x14".encode())
            return shlex.split(read_until(terminal, b"<<tatolab (.*)>>")[1].decode())

        return answer_in_time(TAB_PATIENCE, press_tab, gave_up=lambda line: line == shlex.split(typed))

    try:
        os.write(terminal, f"{setup}; PS1=rea''dy\n".encode())
        read_until(terminal, b"ready")
        for typed, expected in CASES.items():
            assert complete(typed) == shlex.split(expected)
    finally:
        child.kill()
        child.wait()
        os.close(terminal)
        os.close(other_end)
    assert not (porch.project / "ran").exists()


def test_fish_offers_the_same(porch):
    script = "tatolab completion fish | source; for line in $argv; echo (complete -C $line | cut -f1); end"
    command = ["fish", "--no-config", "-c", script, *(f"tatolab {typed}" for typed in CASES)]
    expected = ["" if typed == line else line.split()[-1] for typed, line in CASES.items()]

    def offers():
        done = subprocess.run(command, cwd=porch.project, env=porch.env, capture_output=True, text=True, timeout=60)
        assert done.stderr == ""
        return done.stdout.splitlines()

    def only_lacks_some(lines):
        return lines != expected and all(line in ("", right) for line, right in zip(lines, expected, strict=True))

    assert answer_in_time(TAB_PATIENCE, offers, gave_up=only_lacks_some) == expected
    assert not (porch.project / "ran").exists()


def test_completion_is_silent_without_an_answer(porch, bare_desk):
    for words in (["tap", ""], ["stop", ""], ["nonsense", ""], ["tap", "--count", ""]):
        done = answer_in_time(TAB_PATIENCE, partial(bare_desk.call, "__complete", *words), lambda done: not done.stdout)
        assert (done.stdout, done.stderr) == ("words\n", "")
    assert not bare_desk.runtime_pid()
    with porch.suspended(porch.runtime.pid):
        done = porch.call("__complete", "tap", "")
    assert (done.stdout, done.stderr) == ("", "")


def test_nodes_lists_and_explains_every_builtin(bare_desk):
    classes = re.findall(r"^class (\w+)", (REPOSITORY / "python/tatolab/stream/_builtins.py").read_text(), re.M)
    classes = sorted([*classes, "ReplaySource"])
    rows = [line.split() for line in bare_desk.call("nodes").stdout.splitlines()[1:]]
    assert [row[0] for row in rows] == classes and ["H264Encoder", "video", "encoded_video"] in rows
    assert [entry["name"] for entry in bare_desk.ask("nodes", "--json")["nodes"]] == classes
    text = bare_desk.call("nodes", "filesource").stdout
    assert "Outputs:\n  video\n" in text and "path: str (required)" in text and "loop: bool (default: false)" in text
    assert "Nearest first: Mp4Sink" in bare_desk.refusal("nodes", "Mp3Sink")
    assert "Nearest first: CameraSource\n" in bare_desk.refusal("nodes", "cam")


def test_the_examples_work_on_a_new_project(porch):
    wait_for(lambda: porch.states("porch")["inverter"] == "Running", "the inverter's start")
    examples = re.findall(r"^tatolab ([^|\n]*)", porch.call("help", "--markdown").stdout, re.M)
    for words in map(shlex.split, examples):
        if words[0] in ("tap", "logs", "graph", "expose", "streams") or "--channel" in words:
            porch.call(*(word for word in words if word != "-f"), cwd=porch.project)
    assert len(list(porch.project.glob("frames/*.png"))) == 3
