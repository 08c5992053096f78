"""The gallery: broken and healthy streams, side by side in one runtime."""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.desk import REPOSITORY, Desk, parse, wait_for

HELPERS = """
from ailments import *

PATTERN = TestPatternSource, {"width": 64, "height": 64, "fps": 10}
PORTS = {TestPatternSource: (None, "video"), H264Encoder: ("video", "encoded_video"), Mp4Sink: ("tracks", "clips"),
         DisplayWindow: ("video", None)}

def chain(b, *steps):
    '''A step is a class, one with its config, an address to read, or the next link's profile. Returns the end.'''
    last, link = None, {}
    for step in steps:
        if isinstance(step, str):
            last, link = (b.remote_output(step), {}) if "/" in step else (last, {"delivery_profile": step})
            continue
        kind, config = step if isinstance(step, tuple) else (step, None)
        added, (inp, out) = b.add(kind, config=config), PORTS.get(kind, ("inp", "out"))
        if last:
            b.connect(last, added.input(inp), **link)
        last, link = out and added.output(out), {}
    return last
"""

MP4 = "(Mp4Sink, {'path': 'out.mp4'})"
# Its steps, its one cause as "code stream/node", and words of the message. Its last output is exposed.
BROKEN = {
    "setup_hangs": ("HangsInSetup", "node_stuck setup_hangs/hangsinsetup", "in dial_the_server"),
    "no_weights": ("Source, NoWeights, Step", "node_failed no_weights/noweights", "model.onnx"),
    "crashes": ("Source, Crashing", "node_failed crashes/crashing", "exited with code 7"),
    "raises": ("Source, Raising, Step", "node_raising raises/raising", "KeyError: 'label'"),
    "start_hangs": ("Source, HangsInStart", "node_stuck start_hangs/hangsinstart", "in dial_the_server"),
    "gil": ("Source, HoldsTheGil", "node_stuck gil/holdsthegil", "in call_the_driver"),
    "crowd": ("Source, Crowded", "node_stuck crowd/crowded", "too many threads"),
    "jam": ("Source, Step, 'lossless', Deadlocked", "node_stuck jam/deadlocked", "in never_ends"),
    "slow": ("Source, Slow", "slow_reader slow/slow", "ms per call"),
    "held": ("Source, Step, 'lossless', Slow", "slow_reader held/slow", "holds up step"),
    "deaf": ("Source, 'lossless', Deaf", "slow_reader deaf/deaf", "unable to write"),
    "frozen": ("Source, Step", "node_suspended frozen/step", "suspended"),
    "oversized": ("Oversized, Step", "writes_refused oversized/oversized", "over 16 MiB"),
    "mute": ("Mute, Step", "source_silent mute/mute", "the sensor is unplugged"),
    "fading": ("Fading, Step", "source_silent fading/fading", "after a bag every"),
    "black": ("PATTERN, Blackens, Step, DisplayWindow", "black_frames black/blackens", "black"),
    "no_tape": (f"Source, Gate, {MP4}", "recording_empty no_tape/mp4sink", "no_tape/gate has sent nothing"),
    "no_picture": ("DisplayWindow", "window_empty no_picture/displaywindow", "nothing is linked"),
    "orphan": ("'absent/source/out', Step", "awaiting_remote orphan/step", "not running"),
    "shut_out": ("'slow/source/out', Step", "awaiting_remote shut_out/step", "not exposed"),
    "afar": ("'raises/step/out', Step", "node_raising raises/raising", "KeyError"),
    "bereft": ("'damaged/source/out', Step", "stream_failed damaged/None", "could not be loaded"),
    "misspelt": ("PATTERN, 'newest', Misspelt, DisplayWindow", "slow_reader misspelt/misspelt", "no `process`"),
    "flaky": ("Source, Flaky", "node_raising flaky/flaky", "s ago: KeyError"),
    "still": ("PATTERN, Freezes, DisplayWindow", "window_empty still/displaywindow", "still/freezes has sent nothing"),
    "no_log": ("Rare", "log_records_lost no_log/None", ".streamlib"),
}
HEALTHY = {
    "plain": "Source, 'lossless', Step",
    "model": "Source, 'newest', Slow",
    "rare": "Rare, Step",
    "detector": "Source, Gate, Step",
    "recorder": f"PATTERN, H264Encoder, {MP4}",
}


def load(desk, name, steps):
    project = desk.write_project(name, f"if end := chain(b, {steps}):\n    b.expose(end)", HELPERS)
    shutil.copy(REPOSITORY / "tests/support/ailments.py", project)
    if name == "no_log":
        (project / ".streamlib").touch()
    desk.background("run", cwd=project)


@pytest.fixture(scope="module")
def gallery(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("gallery").resolve())
    try:
        project = desk.write_project("damaged", "b.add(TestPatternSource, config={'width': 16, 'height': 16})")
        desk.start_runtime()
        desk.call("run", "-d", cwd=project)
        desk.runtime.terminate()
        desk.runtime.wait()
        (project / "stream.py").write_text("def (")
        desk.start_runtime()
        streams = {name: case[0] for name, case in BROKEN.items()} | HEALTHY
        for name, steps in streams.items():
            load(desk, name, steps)
        wait_for(lambda: set(desk.streams()) >= set(streams), "the loads", 120)
        desk.wait_running("frozen")
        os.kill(desk.nodes("frozen")["step"]["pid"], signal.SIGSTOP)
        yield desk
    finally:
        # Stuck nodes would each be given seconds to end.
        desk.runtime.kill()
        desk.close()


def findings(desk, *flags):
    done = desk.call("diagnose", "--json", *flags, status=None)
    found = parse(done.stdout)["findings"]
    assert done.returncode == any(finding["severity"] != "info" for finding in found)
    assert all(finding["message"] and finding["advice"] for finding in found)
    return found


def label(finding):
    return f"{finding['code']} {finding['stream']}/{finding['node']}"


def problems(found):
    return [label(finding) for finding in found if finding["severity"] != "info"]


def settle(desk, stream, is_right):
    """Some faults take seconds to show, and a loaded machine makes true drops of its own."""
    give_up = time.monotonic() + 90
    while not is_right(found := findings(desk, "--stream", stream)):
        assert time.monotonic() < give_up, f"{stream}: {found}"
    return found


def test_each_broken_stream_has_its_true_cause_first_and_no_other(gallery):
    def check(name):
        _, cause, words = BROKEN[name]
        found = settle(gallery, name, lambda found: problems(found) == [cause] and words in found[0]["message"])
        assert label(found[0]) == cause

    with ThreadPoolExecutor(len(BROKEN)) as pool:
        list(pool.map(check, BROKEN))


def test_healthy_streams_have_no_problem(gallery):
    notes = {"model": {"slow_reader"}, "detector": {"node_silent"}}

    def check(name):
        gallery.wait_running(name)
        expected = notes.get(name, set())
        settle(gallery, name, lambda f: not problems(f) and {n["code"] for n in f} - {"software_encoder"} == expected)

    with ThreadPoolExecutor(len(HEALTHY)) as pool:
        list(pool.map(check, HEALTHY))


def test_what_built_ins_said_at_their_start_is_passed_on(gallery):
    gallery.wait_logged("recorder", "encoding in")
    gallery.wait_logged("black", "no display")
    fell_back = any(record["attrs"].get("software_encoder") for record in gallery.records("recorder"))
    notes = {label(finding) for finding in findings(gallery) if finding["severity"] == "info"}
    assert "no_display black/displaywindow" in notes
    assert ("software_encoder recorder/h264encoder" in notes) == fell_back


def test_looking_interrupts_no_call_and_changes_no_counter(gallery):
    settle(gallery, "gil", lambda found: problems(found) == [BROKEN["gil"][1]])
    before = gallery.nodes("gil")["holdsthegil"]
    text = gallery.call("diagnose", status=1).stdout
    after, unread = gallery.nodes("gil")["holdsthegil"], gallery.nodes("plain")["step"]
    assert "error gil/holdsthegil: node_stuck\n" in text and "/_host/" not in text
    assert after["pid"] == before["pid"]
    assert after["metrics"]["process_calls"] == after["metrics"]["process_errors"] == 0
    assert unread["metrics"]["sent_bags_by_output_port"] == {"out": 0}  # nothing reads it, and looking does not


def test_a_stuck_node_is_not_drawn_as_healthy(gallery):
    settle(gallery, "gil", lambda found: problems(found) == [BROKEN["gil"][1]])
    assert gallery.call("graph", "--stream", "gil", "--format", "dot").stdout.count("in one call for") == 1


def test_an_unknown_stream_is_refused_with_the_near_ones(gallery):
    assert "plain" in gallery.refusal("diagnose", "--stream", "plane")
