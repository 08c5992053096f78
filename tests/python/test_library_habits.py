"""What libraries do inside a node: progress bars, logging to stderr, and a slow exit."""

import re
import textwrap

from support.desk import wait_without_timer, wakeups_during

WRITER = """
@node(execution="manual")
class Writer:
    '''Writes each part to stderr. None waits for the file `go`.'''

    def __init__(self, config):
        self.parts = PARTS[config["parts"]]

    def start(self, ctx):
        for part in self.parts:
            while part is None and not os.path.exists("go"):
                time.sleep(0.02)
            sys.stderr.write(part or "")
        ctx.finish()
"""


def printed(records, node):
    return [(r["level"], r["message"]) for r in records if r["node"] == node and r["intercepted"]]


def write_all(desk, scripts):
    wiring = "for name in PARTS: b.add(Writer, name=name, config={'parts': name})"
    done = desk.run_to_end("print", wiring, f"PARTS = {scripts!r}\n{WRITER}")
    return {name: printed(done.records, name) for name in scripts}


def test_bars_are_thinned_and_keep_their_last_state(desk):
    steps = range(1001)
    bars = {
        "leading": [*(f"\rload {n}" for n in steps), "\n"],
        "trailing": [*(f"load {n}\r" for n in steps), "\n"],
        "unended": [f"\rload {n}" for n in steps],
        "erasing": [*(f"\x1b[?25l\r\x1b[2K\x1b[32mload\x1b[0m {n}" for n in steps), "\x1b[?25h\n"],
        "column": [*(f"\x1b[1Gload {n}\x1b[K" for n in steps), "\n"],
        "wiping": [*(f"\r         \rload {n}" for n in steps), "\n"],
        "backspacing": [*("\b" * 9 + f"\rload {n}   " for n in steps), "\n"],
    }
    for name, lines in write_all(desk, bars).items():
        assert lines[-1] == ("info", "load 1000") and len(lines) < 50, name
        assert all(level == "info" and re.fullmatch(r"load \d+", text) for level, text in lines), name
        assert len(set(lines)) == len(lines), name


def test_each_row_of_a_display_keeps_its_last_state(desk):
    steps = range(1001)
    displays = {
        "nested": [part for n in steps for part in (f"\router {n}", "\n", f"\rinner {n}", "\x1b[A")],
        "redrawn": ["\n\n", *(f"\x1b[2Fouter {n}\ninner {n}\n" for n in steps)],
        "tall": [*(f"\rrow{k} 0\n" for k in range(50)), "\x1b[50A", *(f"\rrow{k} 1\n" for k in range(50))],
    }
    logged = write_all(desk, displays)
    for name in "nested", "redrawn":
        assert logged[name][-2:] == [("info", "outer 1000"), ("info", "inner 1000")] and len(logged[name]) < 100
    assert sorted(logged["tall"]) == sorted(("info", f"row{k} {n}") for k in range(50) for n in (0, 1))


def test_messages_around_a_bar_stay_whole_and_in_order(desk):
    logged = write_all(
        desk,
        {
            "wiped": ["\rload 1", "\rload 2", "\r      \r", "disk is slow\n", "\rload 3", "\n", "after\n"],
            "covered": ["load 1\r", "load 2\r", "load 3\r", "it broke\n"],
            "windows": ["one\r", "\n", "two\r\n", "\n", "\x1b[31mred\x1b[m\x1b[K\n"],
        },
    )
    assert logged["wiped"][-4:] == [("info", "load 2"), ("warn", "disk is slow"), ("info", "load 3"), ("warn", "after")]
    assert logged["covered"][-2:] == [("info", "load 3"), ("warn", "it broke")]
    assert logged["windows"] == [("warn", text) for text in ("one", "two", "", "\x1b[31mred\x1b[m\x1b[K")]


def test_a_bar_that_stands_still_is_shown_but_for_part_of_a_secret_and_wakes_nothing(desk):
    parts = {
        "token": ["\rsend 1", "\rsend" + "." * 40 + " hunter", None, "2-of-many", "\rsend 3\n"],
        "url": ["\rsend 1", "\rsend rtsp://ann:opens", None, "esame@127.0.0.1/a", "\rsend 3\n"],
        "plain": ["\rload 1", "\rload 2", None, "\n"],
    }
    wiring = "for name in PARTS: b.add(Writer, name=name, config={'parts': name, 'api_token': 'hunter2-of-many'})"
    run = desk.launch("print", wiring, f"PARTS = {parts!r}\n{WRITER}", settle=False)
    desk.wait_logged("print", "load 2")
    wait_without_timer(desk.runtime.pid)
    assert wakeups_during(2, desk.runtime.pid) == 0
    (run.project / "go").touch()
    run.wait(30)
    text = run.transcript.read_text()
    assert text.count("send 3") == 2 and text.count("load 2") == 1 and "hunter" not in text and "opens" not in text


LEVELS = {
    "info": """
        INFO:library.module:loaded
        INFO:     Started server process [12]
        INFO 01-02 12:00:01 engine.py:72] no ERROR here
        2026-01-02 12:00:01,123 - library - INFO - loaded
        2026-01-02 12:00:01,123 library INFO loaded
        2026-01-02 12:00:01.123 | INFO     | library:load:7 - loaded
        \x1b[32m2026-01-02 12:00:01.123\x1b[0m | \x1b[1mSUCCESS \x1b[0m | loaded
        [2026-01-02 12:00:01.123] [library] [info] loaded
        [INFO|modeling_utils.py:37] loaded
        [ INFO:0@0.012] global registry.cpp:2 loaded
        I0102 12:00:01.123456 140 loader.cc:7] loaded
        I20260102 12:00:01.123456 140 loader.cc:7] loaded
        [rank0]:I0102 12:00:01.123000 140 torch/x.py:7] loaded
        2026-01-02 12:00:01.123456 [I:onnxruntime:, inference_session.cc:7 Init] loaded
        2026-01-02 12:00:01.123456: I tensorflow/core/util/port.cc:7] loaded
        [01/02/2026-12:00:01] [TRT] [I] loaded
        time=2026-01-02T12:00:01Z level=info msg=loaded
        {"level":"info","msg":"loaded"}
        x265 [info]: HEVC encoder
    """,
    "debug": """
        DEBUG:library:loaded
        2026-01-02 12:00:01.123456 [V:onnxruntime:, graph.cc:7] loaded
    """,
    "warn": """
        WARNING:library:INFO is off
        2026-01-02 12:00:01,123 - library - ERROR - INFO
        E0102 12:00:01.123456 140 loader.cc:7] INFO
        2026-01-02 12:00:01.123456 [W:onnxruntime:, graph.cc:7] INFO
        KeyError: 'INFO'
        error: INFO
        cannot read INFO
        info about it is missing
        INFORMATION
        I cannot
        I420 is not supported
          print("INFO: here")
    """,
}


def test_a_line_of_stderr_has_the_level_that_it_states(desk):
    lines = [(level, line) for level, text in LEVELS.items() for line in textwrap.dedent(text).strip().split("\n")]
    assert write_all(desk, {"library": [f"{line}\n" for _, line in lines]})["library"] == lines


def test_a_librarys_own_handler_logs_each_record_once_with_its_level(desk):
    nodes = """
        import logging

        @node
        class Talker:
            def process(self, ctx):
                for name, propagates in ("shared", True), ("alone", False):
                    logger, handler = logging.getLogger(name), logging.StreamHandler()
                    handler.setFormatter(logging.Formatter(name + " says %(message)s"))
                    logger.addHandler(handler)
                    logger.addHandler(logging.FileHandler("library.log"))
                    logger.propagate = propagates
                    logger.info("this")
                    logger.info("this")
                    handler.setLevel(logging.CRITICAL)
                    logger.error("that")
                ctx.finish()
    """
    done = desk.run_to_end("talk", "b.add(Talker)", nodes)
    assert [(r["target"], r["level"], r["message"]) for r in done.records if r["source"] == "python"] == [
        *[("shared", "info", "shared says this")] * 2,
        ("shared", "error", "that"),
        *[("alone", "info", "alone says this")] * 2,
    ]
    assert (done.project / "library.log").read_text() == "this\nthis\nthat\n" * 2


def test_a_library_that_is_slow_to_unload_is_no_warning_and_loses_no_file(desk):
    """As torch is on a busy machine."""
    nodes = """
        import atexit, types

        class Heavy:
            def __del__(self, sleep=time.sleep): sleep(600)

        @node
        class Model:
            def process(self, ctx):
                library = sys.modules["library"] = types.ModuleType("library")
                library.heavy, library.file = Heavy(), open("results.txt", "w")
                atexit.register(lambda file=library.file: file.write("saved"))
                ctx.finish()
    """
    done = desk.run_to_end("slow", "b.add(Model)", nodes, "--strict")
    assert [r["message"] for r in done.records if r["level"] in ("warn", "error")] == []
    assert "Python's own clean-up" in done.stdout and (done.project / "results.txt").read_text() == "saved"
