"""`exchange` on audio: exactly the blocks' samples, and never a splice."""

import re
import signal
import struct
import subprocess

import pytest

from support.desk import Desk, wait_for

# Every sample of a block is the block's number. `changing` has another rate at every tenth.
NODES = """
import struct

def block(index, dtype="i16", channels=1, rate=8000):
    samples = struct.pack("<h" if dtype == "i16" else "<f", index % 30000) * (4 * channels)
    return {"samples": samples, "sample_rate": rate, "channels": channels, "sample_count": 4, "dtype": dtype}

@node(interval_ms=20)
class Mic:
    index = 0
    OUTPUTS

    def process(self, ctx):
        if os.path.exists("pause"):
            return
        i = self.index = self.index + 1
        ctx.outputs.write("i16", block(i))
        ctx.outputs.write("f32", block(i, "f32", 6) | {"first_sample_timestamp_ns": i * 10**9})
        ctx.outputs.write("changing", block(i, rate=8000 + i // 10))
        ctx.outputs.write("damaged", block(i) | {"sample_count": 5})
        ctx.outputs.write("encoded", {"bitstream": b"x", "codec": "opus"})
        if os.path.exists("flood"):
            for _ in range(5000):
                ctx.outputs.write("i16", block(0))
            os.remove("flood")
"""
PORTS = "i16", "f32", "changing", "damaged", "encoded"


@pytest.fixture(scope="module")
def studio(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("studio").resolve())
    outputs = "".join(f"\n    @node.output()\n    def {port}(self): ...\n" for port in PORTS)
    wiring = (
        f"mic = b.add(Mic)\nfor port in {PORTS}:\n    b.connect(mic.output(port), b.add(Idler, name=port).input('inp'))"
    )
    idler = "@node\nclass Idler:\n    @node.input(delivery_profile='ordered', capacity=200)\n    def inp(self): ...\n"
    try:
        desk.start_runtime()
        desk.launch("studio", wiring, NODES.replace("OUTPUTS", outputs) + idler + "    def process(self, ctx): ...\n")
        yield desk
    finally:
        desk.close()


def saving(port, count, out="audio"):
    return "exchange", "--channel", f"studio/mic/{port}", "--count", count, "--out", out


def blocks_in(path, dtype="i16", channels=1):
    """Checks through FFmpeg that the file is an unbroken run of blocks, and returns how many."""
    code, raw = ("h", "s16le") if dtype == "i16" else ("f", "f32le")
    done = subprocess.run(["ffmpeg", "-v", "error", "-i", path, "-f", raw, "-"], capture_output=True, check=True)
    samples = [value for (value,) in struct.iter_unpack(f"<{code}", done.stdout)]
    assert samples == [samples[0] + at // (4 * channels) for at in range(len(samples))]
    data = path.read_bytes()
    assert struct.unpack_from("<I", data, 4) == (len(data) - 8,) and data[22] == channels
    return len(samples) / (4 * channels)


def test_the_file_has_exactly_the_samples_and_overwrites_nothing(studio):
    (studio.folder / "audio").mkdir(exist_ok=True)
    (mine := studio.folder / "audio/studio-mic-i16-000001.wav").write_text("mine")
    done = studio.call(*saving("i16", 5))
    assert (done.stdout, done.stderr, mine.read_text()) == ("audio/studio-mic-i16-000002.wav\n", "", "mine")
    assert blocks_in(studio.folder / done.stdout.strip()) == 5
    done = studio.call(*saving("f32", 3))
    assert blocks_in(studio.folder / done.stdout.strip(), "f32", 6) == 3 and "jump in 2 places" in done.stderr


def test_what_cannot_be_one_recording_is_refused(studio):
    done = studio.call(*saving("changing", 11), status=1)
    saved = re.search(r"only (\d+) of 11 blocks were saved: .* changed its format", done.stderr)
    assert blocks_in(studio.folder / done.stdout.strip()) == int(saved[1])
    assert "has 8 bytes" in studio.refusal(*saving("damaged", 2, "none"))
    assert "decoder" in studio.refusal(*saving("encoded", 2, "none"))
    assert "--every" in studio.call(*saving("i16", 2, "none"), "--every", 2, status=2).stderr
    assert not list((studio.folder / "none").iterdir())


@pytest.mark.parametrize("end", ["interrupt", "flood", "pause"])
def test_an_early_end_keeps_the_unbroken_start(studio, end):
    child = studio.background(*saving("i16", 10**6, end))
    path, switch = studio.folder / end / "studio-mic-i16-000001.wav", studio.folder / "studio" / end
    wait_for(lambda: path.exists() and path.stat().st_size > 60, "some blocks")
    if end == "interrupt":
        child.send_signal(signal.SIGINT)
    elif end == "flood":
        with studio.suspended(child.pid):
            switch.touch()
            wait_for(lambda: not switch.exists(), "the flood")
    else:
        switch.touch()
    assert child.wait(20) == (-signal.SIGINT if end == "interrupt" else 1)
    switch.unlink(missing_ok=True)
    assert blocks_in(path) >= 3
    words = {"interrupt": path.name, "flood": "saved: missed", "pause": "sent nothing for 5 s"}
    assert words[end] in child.transcript.read_text()
