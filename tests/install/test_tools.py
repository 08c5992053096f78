"""What `./x` runs once it has built: the demo, the benchmark, and the checks' own verdicts."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from PIL import Image

from support.desk import BUILD, REPOSITORY, next_line, wait_for
from support.footage import ffmpeg
from tools import check, sanitizers


def processes_using(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"XDG_RUNTIME_DIR={folder}/".encode() in (process / "environ").read_bytes():
                found.append(process.name)
    return found


@pytest.fixture
def start():
    """Starts a tool, which must leave no process and no temporary file behind."""
    with tempfile.TemporaryDirectory() as temporary:
        env = dict(os.environ, TATOLAB_BUILD=str(BUILD), TMPDIR=temporary, DISPLAY="", WAYLAND_DISPLAY="")
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
        children = []

        def start(*args):
            command = [sys.executable, "-u", "-m", *args]
            children.append(subprocess.Popen(command, cwd=REPOSITORY, env=env, process_group=0, **pipes))
            return children[-1]

        yield start
        for child in children:
            child.terminate()
            child.wait()
        wait_for(lambda: not processes_using(temporary), "the end of every process")
        assert os.listdir(temporary) == []


def finish(child, status=0):
    out, err = (text.decode() for text in child.communicate(timeout=120))
    assert child.returncode == status, out + err
    return out, err


@pytest.mark.parametrize("video", [None, "it's a clip.mp4"])
def test_the_demo_shows_five_commands_and_saves_a_frame(start, tmp_path, video):
    if video:
        ffmpeg("-f lavfi -i testsrc2=size=320x240:duration=2 -c:v libx264 -preset ultrafast", tmp_path / video)
    out, err = finish(start("tools.demo", "--caller", tmp_path, "--out", "saved frames", *filter(None, [video])))
    assert err == ""
    assert re.findall(r"^\$ tatolab (?!run)(\w+)", out, re.M) == [
        "streams",
        "graph",
        "graph",
        "tap",
        "logs",
        "exchange",
    ]
    assert re.search(r"^motion_watcher +attached +3 .*\nmotion_log +attached +1 ", out, re.M)
    assert "camera  Running\ndetector  Running\ndisplaywindow  Running\n" in out
    assert len(re.findall(r'^\{"changed":.*"moving":(true|false),"timestamp_ns":\d+\}$', out, re.M)) == 3
    assert "motion started" in out
    (path,) = tmp_path.glob("saved frames/*.png")
    assert f"saved as\n  {path}\n" in out
    with Image.open(path) as image:
        assert image.size == ((320, 240) if video else (1280, 720))


@pytest.mark.parametrize("video", ["missing.mp4", "notes.mp4"])
def test_the_demo_refuses_a_bad_video_with_one_error(start, tmp_path, video):
    (tmp_path / "notes.mp4").write_text("not a video\n")
    _, err = finish(start("tools.demo", "--caller", tmp_path, video), status=1)
    assert err.startswith("error: ") and err.count("error: ") == 1
    assert str(tmp_path / video) in err


@pytest.mark.parametrize(("kill", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_the_demo_cleans_up_when_it_is_interrupted(start, tmp_path, kill, number):
    demo = start("tools.demo", "--out", tmp_path)
    while b"motion-log" not in (line := next_line(demo.stdout)):
        assert line
    kill(demo.pid, number)
    _, err = finish(demo, status=128 + number)
    assert err == ""


def test_the_benchmark_prints_a_ratio(start):
    out, _ = finish(start("bench", "--quick", "--row", "frame"))
    rows = {name: float(cell.replace(",", "")) for name, cell in re.findall(r"^  (\S.*?) {2,}([\d.,]+)x? ", out, re.M)}
    ratio = rows["4K frame / bag after 4K"]
    assert ratio == pytest.approx(rows["4K frame"] / rows["bag after 4K"], rel=0.02, abs=0.01)
    (verdict,) = re.findall(r"^  4K frame / .* ≤ 1.2×: (met|missed)$", out, re.M)
    assert ratio <= 1.2 if verdict == "met" else ratio >= 1.2


@pytest.mark.parametrize(
    ("cases", "status", "verdicts"),
    [
        ("<testcase/>", 0, [True]),
        ("<testcase/><testcase><failure/></testcase>", 1, [True, False]),
        ("<testcase><skipped/></testcase>", 0, [False]),
        ("<testcase/>", 3, [True, False]),
        ("", 0, [False]),
    ],
)
def test_no_failure_or_skip_counts_as_a_pass(tmp_path, cases, status, verdicts):
    results = tmp_path / "results.xml"
    command = ["sh", "-c", f'echo "<testsuite>{cases}</testsuite>" > "$0"; exit {status}', results]
    assert check.run_tests(command, results) == verdicts


def test_a_missing_tool_fails(tmp_path):
    assert check.run_tests([tmp_path / "missing"], tmp_path / "results.xml") == [False]


def test_every_kind_of_sanitizer_report_reaches_a_file(tmp_path):
    source, program = tmp_path / "faulty.c", tmp_path / "bin/tatolab"
    source.write_text("""
        #include <stdlib.h>
        int main(int count, char **words) {
            for (int i = 0; i < 100; i++)
                words[0] = malloc(count);
            return count == 2 ? words[0][2] : count == 3 ? count << 11 * count : 0;
        }""")
    program.parent.mkdir()
    flags = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.run(["cc", *flags, source, "-o", program], env={"PATH": os.environ["PATH"]}, check=True)
    for arguments, words in enumerate(["memory leaks", "heap-buffer-overflow", "shift_out_of_bounds"]):
        env = sanitizers.prepare(tmp_path, tmp_path / "reports")
        subprocess.run([program, *"x" * arguments], env=env, capture_output=True, check=False)
        (report,) = sanitizers.reports(tmp_path / "reports")
        assert words in report.read_text()


def test_a_leak_check_that_a_kill_cut_short_is_no_report(tmp_path):
    notice = "==tatolab==262==Running thread 261 was not suspended. False leaks are possible.\n"
    (tmp_path / "report.1").write_text(notice * 2)
    (tmp_path / "report.2").write_text(notice + "==tatolab==262==ERROR: LeakSanitizer: detected memory leaks\n")
    assert sanitizers.reports(tmp_path) == [tmp_path / "report.2"]
