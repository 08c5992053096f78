"""WavSink, judged by what FFmpeg and Python's `wave` read."""

import os
import resource
import signal
import struct
import wave

import numpy
import pytest

from support.audio import NODES
from support.desk import wait_for
from support.footage import ffmpeg

SENDER = """
@node(execution="manual")
class Sender:
    '''Sends a block of a tone for each `(first, count, format)`. None waits for the file `go`, and removes it.'''

    def __init__(self, config):
        self.blocks = config["blocks"]

    @node.output()
    def audio(self): ...

    def start(self, ctx):
        for block in self.blocks:
            while block is None and not os.path.exists("go"):
                time.sleep(0.02)
            if block is None:
                os.remove("go")
            else:
                ctx.outputs.write("audio", tone_bag(block[0], block[1], **block[2]) if block else {})
        ctx.finish()
"""
MONO = {"rate": 8000, "dtype": "i16"}


def wiring(blocks, path="out.wav"):
    return f"""
        sender, sink = b.add(Sender, config={{"blocks": {blocks!r}}}), b.add(WavSink, config={{"path": {path!r}}})
        b.connect(sender.output("audio"), sink.input("audio"), delivery_profile="lossless")
    """


def tone(first, count, rate=8000):
    return 0.5 * numpy.sin(2 * numpy.pi * 440 * numpy.arange(first, first + count) / rate)


def samples_in(path):
    return numpy.frombuffer(ffmpeg("-i", path, "-f f32le -"), "<f4")


def warnings_of(done):
    return [r["message"] for r in done.records if r["level"] == "warn"]


def test_samples_are_exact_and_neither_a_new_format_nor_a_second_run_overwrites(desk):
    stereo = {"rate": 48000, "channels": 2}
    blocks = [(0, 801, MONO), (801, 0, MONO), (801, 799, MONO), (0, 480, stereo), (480, 480, stereo)]
    for _ in range(2):
        done = desk.run_to_end("tape", wiring(blocks, "takes/%%/out.wav"), NODES + SENDER, "--strict")
    folder = done.project / "takes/%"
    assert sorted(os.listdir(folder)) == ["out-2.wav", "out-3.wav", "out-4.wav", "out.wav"] and not warnings_of(done)
    with wave.open(str(folder / "out.wav")) as file:
        assert file.getparams()[:4] == (1, 2, 8000, 1600)
        assert file.readframes(1600) == (tone(0, 1600) * 32768).round().astype("<i2").tobytes()
    assert (samples_in(folder / "out-2.wav") == numpy.repeat(tone(0, 960, 48000), 2).astype("<f4")).all()
    assert (folder / "out.wav").read_bytes() == (folder / "out-3.wav").read_bytes()


def test_gaps_are_silence_within_a_limit_and_a_bad_bag_costs_only_itself(desk):
    blocks = [(0, 800, MONO), (), (1600, 800, MONO), (10**7, 800, MONO), (0, 800, MONO)]
    done = desk.run_to_end("tape", wiring(blocks), NODES + SENDER)
    parts = [tone(0, 800), numpy.zeros(800), tone(1600, 800), numpy.zeros(80000), tone(10**7, 800), tone(0, 800)]
    assert abs(samples_in(done.project / "out.wav") - numpy.concatenate(parts)).max() < 1e-4
    assert len(warnings_of(done)) == 3 and "is not sound" in done.stdout


def test_a_file_of_4_gib_is_followed_by_another(desk):
    wide = {"rate": 768000, "channels": 64}  # 10 s of its silence is 2 GB, which takes no room on the disk
    done = desk.run_to_end("tape", wiring([(n * 7680000, 10, wide) for n in range(4)]), NODES + SENDER)
    total = 0
    for name in "out.wav", "out-2.wav":
        with (done.project / name).open("rb") as file:
            header, size = file.read(58), os.fstat(file.fileno()).st_size
        os.remove(file.name)
        assert struct.unpack("<4xI46xI", header) == (size - 8, size - 58) and size < 2**32
        total += size - 58
    assert total == (3 * 7680000 + 10) * 256


def wait_for_samples(path, count):
    wait_for(lambda: path.exists() and path.read_bytes()[40:44] == struct.pack("<I", 2 * count), f"{path.name}")


def test_the_file_plays_after_a_kill_or_a_failed_write_and_recording_goes_on(desk):
    blocks = [(0, 800, MONO), None, (800, 800, MONO), None, (1600, 800, MONO), None, (2400, 800, MONO)]
    run = desk.launch("tape", wiring(blocks), NODES + SENDER, settle=False)
    sink = lambda: desk.nodes("tape")["wavsink"]  # noqa: E731
    wait_for_samples(run.project / "out.wav", 800)
    os.kill(sink()["pid"], signal.SIGKILL)
    wait_for(lambda: sink()["restarts"] == 1, "the restart")
    (run.project / "go").touch()
    wait_for_samples(run.project / "out-2.wav", 800)

    resource.prlimit(sink()["pid"], resource.RLIMIT_FSIZE, (2001, 2001))
    (run.project / "go").touch()
    assert "still plays" in desk.wait_logged("tape", "out-2.wav: File too large")["message"]
    wait_for(lambda: sink()["restarts"] == 2, "the second restart")
    assert sink()["metrics"]["lost_at_source"] == 1
    (run.project / "go").touch()
    run.wait(30)
    for name, first in ("out.wav", 0), ("out-2.wav", 800), ("out-3.wav", 2400):
        assert (run.project / name).stat().st_size == 44 + 1600
        assert samples_in(run.project / name) == pytest.approx(tone(first, 800), abs=1e-4)


@pytest.mark.parametrize(
    ("path", "words"), [("out.mp3", "End its name in .wav"), (".", "such as out.wav"), ("stream.py/a.wav", "no file")]
)
def test_a_path_that_cannot_be_right_refuses_the_load(desk, path, words):
    assert words in desk.refusal("run", cwd=desk.write_project("wrong", wiring([], path), NODES + SENDER))
