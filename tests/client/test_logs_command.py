"""`logs`: on files written here, as the runtime would, and on a live stream."""

import json
import pty
import random
import shutil
import signal
import subprocess
import time

import pytest

from support.desk import TATOLAB, is_asleep, next_line, open_files, parse, wait_for

RUNTIME = "R" + "a" * 24


def line(message, age=0, **fields):
    record = {"host_ts": time.time_ns() - age * 10**9, "source": "python", "level": "info", "message": message}
    record |= {"processor_id": "Pann", "node": "ann", "intercepted": False, "attrs": {}}
    return json.dumps(record | fields) + "\n"


class Logs:
    """The log folder of a project in the desk's own folder."""

    def __init__(self, desk):
        self.desk = desk
        self.folder = desk.folder / ".streamlib/logs"

    def path(self, load=1, part="", stream="porch"):
        return self.folder / f"{RUNTIME}-{stream}-{1700000000000 + load * 1000}{part}.jsonl"

    def add(self, *lines, **which):
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.path(**which).open("a") as file:
            file.writelines(lines)

    def messages(self, *words):
        return [parse(text)["message"] for text in self.desk.call("logs", *words, "--json").stdout.splitlines()]

    def follow(self, *words):
        return self.desk.background("logs", *words, "--json", stdout=subprocess.PIPE)


@pytest.fixture
def logs(bare_desk):
    return Logs(bare_desk)


def next_messages(follower, count=1):
    return [parse(next_line(follower.stdout))["message"] for _ in range(count)]


def test_filters_combine(logs):
    logs.add(line("ancient", age=7200), line("earlier load", age=300), load=0)
    logs.add(
        line("loaded", age=100, source="rust", node=None, processor_id=None),
        line("detail", level="debug"),
        line("printed", intercepted=True),
        line("careful", level="warn", node="bob", processor_id="Pbob"),
        line("broken", level="error"),
    )
    logs.add(line("other stream"), stream="porch-2", load=2)
    for flags, expected in {
        "": ["loaded", "detail", "printed", "careful", "broken"],
        "--level WARN": ["careful", "broken"],
        "--level warning": ["careful", "broken"],
        "--source rust": ["loaded"],
        "--source=runtime": ["loaded"],
        "--source python --level info": ["printed", "careful", "broken"],
        "--processor Pbob": ["careful"],
        "--processor Ann --level warn": ["broken"],
        "--processor bob --level error": [],
        "--intercepted-only": ["printed"],
        "--since 1m": ["detail", "printed", "careful", "broken"],
        "--since 1h30m --level info -n 9": ["earlier load", "loaded", "printed", "careful", "broken"],
        "--since 2d --processor ann --level info": ["ancient", "earlier load", "printed", "broken"],
        "-n2": ["careful", "broken"],
        "-n 2 --processor ann": ["printed", "broken"],
        "-n 99 --source rust": ["loaded"],
        "-n 0": [],
    }.items():
        assert logs.messages("--stream", "porch", *flags.split()) == expected, flags
    assert "no node with the name or ID bbo. Its nodes: bob, ann" in logs.desk.refusal(
        "logs", "porch", "--processor=bbo"
    )


def test_a_log_is_found_by_its_name_its_file_or_its_stream(logs):
    desk = logs.desk
    done = desk.call("logs", "--list")
    assert done.stdout.split() == ["NAME", "STREAM", "LOADED", "SIZE"] and "no logs" in done.stderr
    logs.add(line("old"), load=0)
    logs.add(line("a"), part=".2")
    logs.add(line("b"), part=".10")
    logs.add(line("c"))
    (logs.folder / "notes.txt").write_text("no log")

    names = [row.split()[0] for row in desk.call("logs", "--list").stdout.splitlines()[1:]]
    assert names == [logs.path(1).stem, logs.path(0).stem]
    assert desk.ask("logs", "--list", "--json")["logs"][0] == {
        "name": names[0],
        "stream": "porch",
        "loaded_ms": 1700000001000,
        "bytes": 3 * len(line("a")),
    }
    assert logs.messages(names[0]) == logs.messages("Porch") == ["a", "b", "c"]
    assert logs.messages(names[1]) == logs.messages(logs.path(0)) == ["old"]
    assert logs.messages(logs.path(part=".10").name) == ["b"]
    assert "logs of: porch" in desk.refusal("logs", "proch")
    assert "logs of: porch" in desk.refusal("logs", "--stream", "proch")
    assert "is not a file" in desk.refusal("logs", logs.folder)


def test_the_text_form(logs):
    attrs = {"mean": 7.5, "who": "Ann", "two": "a b", "list": [1, None], "\x1b": "\x07"}
    logs.add(
        line("too dark", host_ts=1700000000123456789, level="warn", attrs=attrs),
        line("failed\nTraceback:\n  \x1b[2J\r\n", host_ts=1700000001 * 10**9, level="error", node=None, attrs={"n": 1}),
    )
    logs.desk.env["TZ"] = "UTC-1"
    assert logs.desk.call("logs", "porch").stdout.splitlines() == [
        '2023-11-14 23:13:20.123 warn  ann: too dark mean=7.5 who=Ann two="a b" list=[1,null] \\x1b=\\x07',
        "2023-11-14 23:13:21.000 error runtime: failed n=1",
        "    Traceback:",
        "      \\x1b[2J\\x0d",
    ]


@pytest.mark.parametrize("variables", [{}, {"NO_COLOR": "1"}])
def test_colour_is_for_terminals_that_want_it(logs, variables):
    logs.add(line("hello"))
    env = {name: value for name, value in logs.desk.env.items() if name != "NO_COLOR"} | {"TERM": "xterm"} | variables
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as screen, open(theirs, "wb") as terminal:
        subprocess.run([TATOLAB, "logs", "porch"], cwd=logs.desk.folder, env=env, stdout=terminal, check=True)
        shown = next_line(screen)
    assert b"hello" in shown and (b"\x1b[" in shown) == (not variables)


def test_damage_is_skipped_with_a_note_and_a_saved_copy_reads_like_the_log(logs):
    exact = line("big", attrs={"n": 2**64 - 1})
    logs.add(line("a"), "{torn\n", "[]\n", exact, "\0" * (5 << 20), "\n", line("b"), line("half")[:40])
    done = logs.desk.call("logs", "porch", "--json")
    assert exact in done.stdout and done.stderr.count("skipped a damaged") == 2
    assert logs.messages("porch") == logs.messages("porch", "-n3") == ["a", "big", "b"]

    copy = logs.desk.folder / "copy.txt"
    copy.write_text(("\ufeff" + line("a") + "\n" + line("b")).replace("\n", "\r\n").rstrip())
    assert logs.messages("copy.txt") == ["a", "b"] and logs.messages("copy.txt", "-n1") == ["b"]
    assert logs.desk.call("logs", "copy.txt").stderr == ""


def test_the_last_records_of_a_long_rotated_log(logs):
    sizes = random.Random(1)
    for index, part in enumerate([".1", ".2", ""]):
        lines = [line(str(index * 1000 + n), target="x" * sizes.randrange(6000)) for n in range(1000)]
        logs.add(*lines, part=part)
    for count in (1, 900, 1000, 1001, 2999, 5000):
        assert logs.messages("porch", "-n", count) == [str(n) for n in range(3000)][-count:]


def test_following_through_half_lines_rotation_and_new_loads(logs):
    logs.add(line("before"), line("start"), line("halves")[:30])
    follower, fresh = logs.follow("porch", "-fn1"), logs.follow("porch", "-f", "-n", 0)
    assert next_messages(follower) == ["start"]
    wait_watching(fresh)
    logs.add(line("halves")[30:])
    assert next_messages(follower) == next_messages(fresh) == ["halves"]

    follower.send_signal(signal.SIGSTOP)
    for part in (1, 2, 3):
        logs.add(line(f"part {part}"))
        logs.path().rename(logs.path(part=f".{part}"))
    logs.path(part=".1").unlink()
    logs.add(line("part 4"))
    logs.add(line("another stream"), stream="yard", load=2)
    logs.add(line("reloaded"), load=3)
    follower.send_signal(signal.SIGCONT)
    assert next_messages(follower, 5) == ["part 1", "part 2", "part 3", "part 4", "reloaded"]
    logs.add(line("late goodbye"))
    assert next_messages(follower) == ["late goodbye"]

    shutil.rmtree(logs.folder.parent)
    logs.add(line("back"), load=4)
    assert next_messages(follower) == ["back"]
    follower.send_signal(signal.SIGINT)
    assert follower.wait(20) == 0 and follower.stdout.read() == b"" and follower.transcript.read_text() == ""


def wait_watching(follower):
    wait_for(lambda: "anon_inode:inotify" in open_files(follower.pid).values(), "the follower's start")
    wait_for(lambda: is_asleep(follower.pid), "its arrival at the log's end")


def test_a_closed_pipe_ends_a_follower_that_has_nothing_to_print(logs):
    logs.add(line("only"))
    follower = logs.follow("porch", "-f")
    assert next_messages(follower) == ["only"]
    follower.stdout.close()
    assert follower.wait(20) == 0 and follower.transcript.read_text() == ""


# Logs a file's name when it appears, so a line that comes through was not pushed out by later ones.
ECHO = """
@node(interval_ms=10)
class Echo:
    def process(self, ctx):
        for name in os.listdir():
            if name.startswith("x"):
                os.remove(name)
                log.info(f"found {name}")
"""


def test_each_line_reaches_grep_at_once_also_after_the_stream_comes_back(desk):
    run = desk.launch("echo", "b.add(Echo)\nb.add(Drain)", ECHO)
    follower = desk.background("logs", "--stream", "echo", "-f", stdout=subprocess.PIPE)
    command = ["grep", "--line-buffered", "found x"]
    grep = subprocess.Popen(command, stdin=follower.stdout, stdout=subprocess.PIPE, bufsize=0)
    desk.children.append(grep)
    for name in ("x1", "x2", "x3"):
        if name == "x3":
            desk.call("stop", "echo")
            desk.launch("echo", "b.add(Echo)\nb.add(Drain)", ECHO)
        (run.project / name).touch()
        assert next_line(grep.stdout).endswith(f"echo: found {name}\n".encode())

    assert [record["message"] for record in desk.records("echo", "--source", "python")] == ["found x3"]
    assert len(desk.records("echo", "--source", "python", "--since", "1h")) == 3
    assert desk.records("echo", "--processor", "drain", "--source", "python") == []
    assert "Its nodes: drain, echo" in desk.refusal("logs", "--stream", "echo", "--processor", "dran")
    assert "echo" in desk.refusal("logs", "--stream", "ecco")
    desk.call("stop", "echo")
    assert "found x3" in desk.call("logs", "--stream", "echo", cwd=run.project).stdout
