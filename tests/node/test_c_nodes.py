"""Users' own C nodes, built as a user builds them."""

import shutil

import pytest

from support import c_nodes
from support.c_nodes import STRICT, compile_with, flags
from support.desk import REPOSITORY, Desk, is_alive, wait_for

SOURCES = REPOSITORY / "tests/node/c_nodes"


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("c-nodes").resolve())
    desk.start_runtime()
    yield desk
    desk.close()


def build_pair(desk, path, edition):
    compile_with("g++", "-std=c++11", *STRICT, f"-DEDITION={edition}", SOURCES / "pair.cpp", "-o", path, *flags(desk))


@pytest.fixture(scope="module")
def pair(desk):
    build_pair(desk, desk.folder / "pair", 1)
    return desk.folder / "pair"


def refusal(desk, wiring, *options):
    return desk.refusal("run", *options, cwd=desk.write_project("refused", wiring))


def test_the_example_builds_and_runs(desk):
    c_nodes.check_the_example(desk)


def test_the_manual_shows_the_example():
    manual = (REPOSITORY / "docs/reference/c-nodes.md").read_text()
    for file in ("imu.c", "stream.py"):
        assert (REPOSITORY / "examples/c-node" / file).read_text() in manual


@pytest.mark.parametrize("compiler", [["cc", "-std=c11", "-xc"], ["g++", "-std=c++11", "-xc++"]])
def test_each_header_compiles_alone(desk, tmp_path, compiler):
    for header in (REPOSITORY / "include/tatolab").iterdir():
        (tmp_path / f"{header.stem}.c").write_text(f"#include <tatolab/{header.name}>\n" * 2 + "int main(void);\n")
    compile_with(*compiler, *STRICT, "-fsyntax-only", *flags(desk, "--cflags"), *tmp_path.iterdir())


def test_the_layout_is_that_of_its_api_version(desk):
    compile_with("cc", *STRICT, "-fsyntax-only", *flags(desk, "--cflags"), SOURCES / "layout.c")
    assert flags(desk) == flags(desk, "--cflags") + flags(desk, "--libs")


@pytest.mark.parametrize(
    ("wiring", "words"),
    [
        ("b.add(native_node('../pair'))", "has several classes: Mute, Speaker"),
        ("b.add(native_node('../pair', 'Talker'))", "no class named Talker. Its classes: Mute, Speaker"),
        ("b.add(speaker, config={'wrod': 'a'})", "node speaker: there is no config key `wrod`. Its keys: word"),
        ("b.add(speaker, config={'count': 'a'})", "config `count` takes a whole number, not text"),
        ("b.add(speaker, config={'word': 'never'})", "node speaker: never say never"),
        ("b.expose(b.add(speaker).output('out'))", "speaker has no output named out"),
        ("os.environ['FALLBACK'] = 'few'; b.add(speaker)", "class Speaker: the `fallback` of config `count` is not"),
        ("os.environ['OTHER_API'] = '1'; b.add(speaker)", "version 2 of the C API, and this Tatolab has 1. Build it"),
        ("b.add(native_node('build/gone'))", "refused/build/gone. Build it"),
        ("b.add(native_node('stream.py'))", "stream.py is not executable"),
        ("b.add(native_node('..'))", "is not a file"),
        ("b.add(native_node(7))", "a program's path"),
    ],
)
def test_a_mistake_is_refused_at_load(desk, pair, wiring, words):
    assert words in refusal(desk, f"speaker = native_node('../pair', 'Speaker')\n{wiring}")


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("", "cannot run program: Exec format error"),
        ("true", "program does not work as a node: with --describe, it printed nothing"),
        (r"printf 'rub\377bish'", "it printed 'rub\ufffdbish' in place of an answer"),
        ("echo '{\"classes\": [{}]}'", "it listed no classes"),
        ("echo no such flag >&2; exit 2", "it ended with status 2: no such flag"),
        ("ulimit -c 0; kill -TRAP $$", "it crashed (Trace/breakpoint trap)"),
        ("exec yes", "it printed without end"),
    ],
)
def test_a_program_that_is_no_node_is_refused(desk, script, words):
    program = desk.write_project("refused", "pass") / "program"
    program.write_text(script and f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)
    assert words in refusal(desk, "b.add(native_node('program'))")


def test_asking_for_an_undeclared_field_is_logged(desk, pair):
    desk.launch("astray", f"b.add(native_node({str(pair)!r}, 'Speaker'), config={{'word': 'astray'}})")
    assert desk.wait_logged("astray", "config field cuont")["level"] == "error"


def test_a_program_that_hangs_is_refused(desk):
    program = desk.write_project("refused", "pass") / "hangs"
    program.write_text("#!/bin/sh\nexec sleep 600\n")
    program.chmod(0o755)
    wiring = "from tatolab._load import programs\nprograms.PATIENCE_S = 0.2\nb.add(native_node('hangs'))"
    assert "it did not finish in 0.2 s" in refusal(desk, wiring)


def test_a_rebuilt_program_replaces_the_running_one(desk, pair):
    program = desk.write_project("rebuilt", "pass") / ".build/pair"  # hidden, so not watched for its code
    program.parent.mkdir()
    shutil.copy(pair, program)
    wiring = "b.add(native_node('.build/pair', 'Speaker'))"
    dev = desk.launch("rebuilt", wiring, command="dev", flags=["--set", "speaker.word=12"])

    def wait_said(words, count):
        wait_for(lambda: dev.transcript.read_text().count(words) >= count, words)

    wait_said("edition 1 says 12", 1)
    first = desk.nodes("rebuilt")["speaker"]["pid"]
    build_pair(desk, program, 2)
    wait_said("edition 2 says 12", 1)
    assert not is_alive(first)

    # A clean build, with a save in the middle that cannot load.
    shutil.rmtree(program.parent)
    (dev.project / "more.py").touch()
    wait_said("there is no program at", 1)
    program.parent.mkdir()
    shutil.copyfile(pair, program)
    wait_said("is not executable", 1)
    program.chmod(0o755)  # a linker's last step
    wait_said("edition 1 says 12", 2)
    dev.terminate()
    dev.wait(20)
