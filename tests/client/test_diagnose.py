"""The gallery: broken and healthy streams, side by side in one runtime.

Each stream is diagnosed once, when `graph` or its log shows that it has reached its condition. A busy machine must not
change the right answer, so a healthy reader has a deep queue, and a slow one is offered many times what it can take.
"""

import os
import shutil
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from support.desk import REPOSITORY, Desk, parse, status_of, wait_for

HELPERS = """
from faulty_nodes import *

PATTERN = TestPatternSource, {"width": 64, "height": 64, "fps": 2}
DEEP = 1024
PORTS = {TestPatternSource: (None, "video"), H264Encoder: ("video", "encoded_video"), Mp4Sink: ("tracks", "clips"),
         DisplayWindow: ("video", None)}

def chain(b, *steps):
    '''A step is a class, one with its config, an address to read, or the next link's profile or capacity.'''
    last, link = None, {}
    for step in steps:
        if isinstance(step, int):
            link["capacity"] = step
            continue
        if isinstance(step, str):
            last, link = (b.remote_output(step), {}) if "/" in step else (last, {"delivery_profile": step})
            continue
        kind, config = step if isinstance(step, tuple) else (step, None)
        added, (inp, out) = b.add(kind, config=config), PORTS.get(kind, ("inp", "out"))
        if last:
            b.connect(last, added.input(inp), **link)
        last, link = out and added.output(out), {}
    return last

def diamond(b):
    source, batches, joins = b.add(Source), b.add(Batches), b.add(Joins)
    b.connect(source.output("out"), joins.input("inp"), delivery_profile="lossless")
    b.connect(source.output("out"), batches.input("inp"))
    b.connect(batches.output("out"), joins.input("other"))
    return DEEP  # a step that adds nothing
"""

# Seconds for which `diagnose` lets each of these last before it speaks.
STUCK_S, SILENT_S, NO_RECORDING_S, STUCK_IN_SETUP_S = 2, 3, 6, 10
# Enough history for what takes whole seconds to tell.
TREND_S = 6


@dataclass
class Stream:
    """Each method waits for one condition."""

    desk: Desk
    name: str

    def has_run(self, seconds=0, but=None):
        def is_running():
            return {state for node, state in self.desk.states(self.name).items() if node != but} == {"Running"}

        wait_for(is_running, f"the start of {self.name}")
        time.sleep(seconds)

    def logs(self, words):
        return self.desk.wait_logged(self.name, words)

    def counts(self, node, metric, least=1):
        self.desk.wait_metric(self.name, node, metric, lambda count: (count or 0) >= least)

    def link_counts(self, target, metric, least=1):
        def has_reached():
            return (self.desk.link(self.name, target)["metrics"][metric] or 0) >= least

        wait_for(has_reached, f"{metric} of {least} at {self.name}/{target}")

    def restarts(self, node, least):
        wait_for(lambda: self.desk.nodes(self.name)[node]["restarts"] >= least, f"{least} restarts of {node}")

    def hangs(self, seconds):
        began = self.logs("hanging")["host_ts"] / 1e9
        time.sleep(max(began + seconds - time.time(), 0))

    def hangs_in_process(self, node):
        self.has_run()
        self.logs("hanging")
        self.counts(node, "current_call_ns", STUCK_S * 10**9)

    def drops(self, target, slow):
        self.has_run()
        self.counts(slow, "process_calls", 5)
        self.link_counts(target, "dropped")

    def falls_silent(self, target):
        self.has_run(SILENT_S)
        gap_ns = self.logs("sent its last bag")["attrs"]["longest_gap_ns"]
        self.link_counts(target, "received")
        self.link_counts(target, "last_sent_age_ns", max(SILENT_S * 10**9, 10 * gap_ns))


def wait_until_ready(desk, name):
    stream = Stream(desk, name)
    match name:
        case "setup_hangs":
            stream.hangs(STUCK_IN_SETUP_S)
        case "no_weights":
            stream.has_run(SILENT_S, but="noweights")
            wait_for(lambda: desk.states(name)["noweights"] == "Error", "the failed setup")
        case "crashes":
            stream.restarts("crashing", 2)
        case "raises" | "afar":
            stream.has_run(SILENT_S)
            Stream(desk, "raises").counts("raising", "process_errors", 2)
        case "start_hangs":
            stream.has_run()
            stream.link_counts("hangsinstart", "queued")
            stream.hangs(STUCK_S)
        case "gil":
            stream.hangs_in_process("holdsthegil")
        case "crowd":
            stream.hangs_in_process("crowded")
        case "jam":
            stream.hangs_in_process("deadlocked")
            stream.link_counts("deadlocked", "queued", 4)
            stream.link_counts("step", "dropped")
        case "slow" | "model":
            stream.drops("slow", slow="slow")
        case "held":
            stream.drops("step", slow="slow")
            stream.link_counts("slow", "queued", 63)
        case "deaf":
            stream.has_run(TREND_S)
            stream.link_counts("deaf", "queued", 4)
            stream.link_counts("deaf", "last_sent_age_ns", STUCK_S * 10**9)
        case "frozen":
            stream.has_run()
            os.kill(pid := desk.nodes(name)["step"]["pid"], signal.SIGSTOP)
            wait_for(lambda: status_of(pid)["State"][0] == "T", "the suspension")
            stream.link_counts("step", "dropped")
        case "oversized":
            stream.has_run(SILENT_S)
            stream.logs("over 16 MiB")
        case "mute":
            stream.has_run(SILENT_S)
            stream.logs("the sensor is unplugged")
        case "fading":
            stream.falls_silent("step")
        case "still":
            stream.falls_silent("displaywindow")
        case "black":
            stream.has_run(SILENT_S)
            stream.link_counts("displaywindow", "received")
        case "no_tape" | "detector":
            stream.has_run(SILENT_S)
            stream.link_counts("gate", "received")
        case "bereft":
            stream.has_run(SILENT_S)
            wait_for(lambda: desk.streams()["damaged"] == "failed", "the failed load")
        case "misspelt":
            stream.has_run(SILENT_S)
            stream.link_counts("misspelt", "queued")
        case "flaky":
            stream.has_run()
            stream.counts("flaky", "process_calls")
            (desk.folder / name / "raise").touch()
            stream.counts("flaky", "process_errors", 2)
        case "no_log":
            stream.has_run()
            wait_for(lambda: "error" in desk.graph(name)["log"], "the log's failure")
        case "recorder":
            stream.has_run(NO_RECORDING_S)
            stream.logs("recording ")
        case "backlog":
            stream.has_run(TREND_S)
            stream.link_counts("slow", "queued", 100)
        case "stalls":
            stream.has_run()
            stream.counts("stalls", "process_calls", 110)
        case "leak":
            stream.has_run(2)
            (desk.folder / name / "leak").touch()
            time.sleep(18)
        case "paused":
            stream.logs("paused at a breakpoint")
        case "segfault":
            stream.restarts("segfaults", 2)
        case "warming":
            (desk.folder / name / "warm").touch()
            stream.counts("warmsup", "current_call_ns", STUCK_S * 10**9)
        case _:
            stream.has_run(TREND_S)


MP4 = "(Mp4Sink, {'path': 'out.mp4'})"
# Its steps, its one cause as "code stream/node", and words of the message. Its last output is exposed.
BROKEN = {
    "setup_hangs": ("HangsInSetup", "node_stuck setup_hangs/hangsinsetup", "in dial_the_server"),
    "no_weights": ("Source, NoWeights, Step", "node_failed no_weights/noweights", "model.onnx"),
    "crashes": ("Source, Crashing", "node_failed crashes/crashing", "exited with code 7"),
    "raises": ("Source, Raising, Step", "node_raising raises/raising", "KeyError: 'label'\nAt faulty_nodes.py:"),
    "start_hangs": ("Source, HangsInStart", "node_stuck start_hangs/hangsinstart", "in dial_the_server"),
    "gil": ("Source, HoldsTheGil", "node_stuck gil/holdsthegil", "in call_the_driver"),
    "crowd": ("Source, Crowded", "node_stuck crowd/crowded", "too many threads"),
    "jam": ("Source, Step, 'lossless', Deadlocked", "node_stuck jam/deadlocked", "in never_ends"),
    "slow": ("Bursts, Slow", "slow_reader slow/slow", "ms per call"),
    "held": ("Bursts, Step, 'lossless', 64, Slow", "slow_reader held/slow", "holds up step"),
    "deaf": ("Source, 'lossless', Deaf", "input_unread deaf/deaf", "unable to write"),
    "frozen": ("Source, Step", "node_suspended frozen/step", "suspended"),
    "oversized": ("Oversized, Step", "writes_refused oversized/oversized", "over 16 MiB"),
    "mute": ("Mute, Step", "source_silent mute/mute", "the sensor is unplugged"),
    "fading": ("Fading, DEEP, Step", "source_silent fading/fading", "after a bag every"),
    "black": ("PATTERN, DEEP, Blackens, DEEP, Step, DisplayWindow", "black_frames black/blackens", "black"),
    "no_tape": (f"Source, DEEP, Gate, {MP4}", "recording_empty no_tape/mp4sink", "no_tape/gate has sent nothing"),
    "no_video": ("DisplayWindow", "window_empty no_video/displaywindow", "nothing is linked"),
    "orphan": ("'absent/source/out', Step", "awaiting_remote orphan/step", "not running"),
    "shut_out": ("'slow/bursts/out', Step", "awaiting_remote shut_out/step", "not exposed"),
    "afar": ("'raises/step/out', Step", "node_raising raises/raising", "KeyError"),
    "bereft": ("'damaged/source/out', Step", "stream_failed damaged/None", "could not be loaded"),
    "misspelt": ("PATTERN, 'newest', Misspelt, DisplayWindow", "input_unread misspelt/misspelt", "no `process`"),
    "flaky": ("Source, Flaky", "node_raising flaky/flaky", "s ago: KeyError"),
    "still": (
        "PATTERN, DEEP, Freezes, DisplayWindow",
        "window_empty still/displaywindow",
        "still/freezes has sent nothing",
    ),
    "no_log": ("Rare", "log_records_lost no_log/None", ".streamlib"),
    "backlog": ("Quick, 60_000, Slow", "slow_reader backlog/slow", "none is lost yet"),
    "throttled": ("Quick, 'lossless', Slow", "slow_reader throttled/slow", "holds up the live source quick"),
    "sluggish": ("Sluggish, DEEP, Step", "below_rate sluggish/sluggish", "20.0 times a second"),
    "stalls": ("Source, DEEP, Stalls, DEEP, Step", "node_stalls stalls/stalls", "happens about every"),
    "leak": ("Source, DEEP, Leaks", "leak leak/leaks", "memory grows steadily"),
    "catches": ("Source, DEEP, Catches", "logs_errors catches/catches", "cannot reach the database"),
    "paused": ("Source, Pauses", "node_paused paused/pauses", "faulty_nodes.py:"),
    "segfault": ("Source, Segfaults", "node_failed segfault/segfaults", " in handle"),
    "unlinked": ("Source, Joins, Step", "input_unlinked unlinked/joins", "nothing is linked to its input other"),
    "deadlock": ("diamond(b)", "deadlock deadlock/joins", "waits for a bag on other"),
    "no_alpha": ("(Painter, {'alpha': 0}), DEEP, Step", "transparent_frames no_alpha/painter", "alpha of 0"),
    "repeats": ("Painter, DEEP, KeepsFirst, DEEP, Step", "frozen_frames repeats/keepsfirst", "all the same"),
    "nan": ("Source, DEEP, Divides, DEEP, Step, DEEP, Gate", "not_a_number nan/divides", "`pose.x` is NaN"),
    "wall": ("(Stamps, {'clock': 'wall'}), DEEP, Step, DEEP, Gate", "bad_timestamps wall/stamps", "wall clock"),
    "seconds": ("(Stamps, {'clock': 'seconds'}), DEEP, Step", "bad_timestamps seconds/stamps", "in seconds"),
    "muted": ("(Tone, {'gain': 0}), DEEP, Step, DEEP, Gate", "audio_silent muted/tone", "silent"),
    "clipped": ("(Tone, {'gain': 5}), DEEP, Step, DEEP, Gate", "audio_clipped clipped/tone", "full scale"),
    "chipmunk": ("(Tone, {'rate': 16000}), DEEP, Step, DEEP, Gate", "audio_rate chipmunk/tone", "states 16000 Hz"),
}
# Its steps, and the codes of its findings, which are all `info`.
HEALTHY = {
    "plain": ("Source, 'lossless', DEEP, Step", set()),
    "model": ("Bursts, 'newest', Slow", {"slow_reader"}),
    "rare": ("Rare, Step", set()),
    "detector": ("Source, DEEP, Gate, Step", {"node_silent"}),
    "recorder": (f"PATTERN, 'ordered', DEEP, H264Encoder, DEEP, {MP4}", set()),
    "button": ("Button, Step", {"source_silent"}),
    "mask": ("Painter, DEEP, Masks, DEEP, Step", {"black_frames"}),
    "warming": ("Source, WarmsUp", {"node_starting"}),
    "chatty": ("Source, DEEP, Chatters, DEEP, Step", set()),
    "tone": ("Tone, DEEP, Step", set()),
}


def load(desk, name, steps):
    project = desk.write_project(name, f"if end := chain(b, {steps}):\n    b.expose(end)", HELPERS)
    shutil.copy(REPOSITORY / "tests/support/faulty_nodes.py", project)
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
        streams = BROKEN | HEALTHY
        for name, (steps, *_) in streams.items():
            load(desk, name, steps)
        wait_for(lambda: set(desk.streams()) >= set(streams), "the loads", 120)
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


@pytest.fixture(scope="module")
def answers(gallery):
    """The findings for each stream, as a future: the streams take seconds to get ready, so they do it side by side."""

    def diagnose(name):
        wait_until_ready(gallery, name)
        return findings(gallery, "--stream", name)

    with ThreadPoolExecutor(len(BROKEN | HEALTHY)) as pool:
        yield {name: pool.submit(diagnose, name) for name in BROKEN | HEALTHY}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_stream_has_its_true_cause_first_and_no_other(answers, name):
    (_, cause, words), found = BROKEN[name], answers[name].result()
    assert problems(found) == [cause] and label(found[0]) == cause, found
    assert words in found[0]["message"]


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_stream_has_no_problem(answers, name):
    found = answers[name].result()
    assert problems(found) == [], found
    assert {finding["code"] for finding in found} - {"software_encoder"} == HEALTHY[name][1], found


def test_what_built_ins_said_at_their_start_is_passed_on(gallery):
    gallery.wait_logged("recorder", "encoding in")
    gallery.wait_logged("black", "no display")
    fell_back = any(record["attrs"].get("software_encoder") for record in gallery.records("recorder"))
    notes = {label(finding) for finding in findings(gallery) if finding["severity"] == "info"}
    assert "no_display black/displaywindow" in notes
    assert ("software_encoder recorder/h264encoder" in notes) == fell_back


def test_looking_interrupts_no_call_and_changes_no_counter(gallery):
    wait_until_ready(gallery, "gil")
    gallery.wait_flowing("plain", "step")
    before = gallery.nodes("gil")["holdsthegil"]
    text = gallery.call("diagnose", status=1).stdout
    after, unread = gallery.nodes("gil")["holdsthegil"], gallery.nodes("plain")["step"]
    assert "error gil/holdsthegil: node_stuck\n" in text and "/_host/" not in text
    assert after["pid"] == before["pid"]
    assert after["metrics"]["process_calls"] == after["metrics"]["process_errors"] == 0
    assert unread["metrics"]["sent_bags_by_output_port"] == {"out": 0}  # nothing reads it, and looking does not


def test_a_stuck_node_is_not_drawn_as_healthy(gallery):
    wait_until_ready(gallery, "gil")
    assert gallery.call("graph", "--stream", "gil", "--format", "dot").stdout.count("in one call for") == 1


def test_an_unknown_stream_is_refused_with_the_near_ones(gallery):
    assert "plain" in gallery.refusal("diagnose", "--stream", "plane")
