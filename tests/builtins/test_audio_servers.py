"""MicrophoneSource and SpeakerSink on real sound servers. The microphone records what the speaker plays to a null sink.

The servers have no real-time priority here, so a busy machine costs them a few samples. The bounds allow for that.
"""

import time

import numpy
import pytest

from support.audio import NODES, SECOND, end_of, gaps_in, heard, samples_of, start_of
from support.desk import parse, wait_for
from support.sound_servers import SoundServer


@pytest.fixture
def wakes_slowly():
    return False


@pytest.fixture(params=["pulseaudio", "pipewire", "pipewire-pulse"])
def server(request, wakes_slowly):
    server = SoundServer(request.param, wakes_slowly)
    request.addfinalizer(server.close)
    server.start()
    return server


@pytest.fixture
def desk(server, bare_desk):
    bare_desk.env.update(server.client_env)
    bare_desk.start_runtime()
    return bare_desk


DEVICES = """
        microphone = b.add(MicrophoneSource, name="microphone", config={"device_id": "monitor", "channels": 2})
        speaker = b.add(SpeakerSink, name="speaker", config={"device_id": "speaker"})
        b.connect(microphone.output("audio"), b.add(Ear).input("audio"))
"""

SOUND_COUNT = 24000
VOICE = f"""
import json, numpy

@node(execution="manual")
class Voice:
    '''Each sound counts its samples on the left, and has its own level on the right.'''

    @node.output()
    def audio(self): ...

    @node.output()
    def hush(self): ...

    def send(self, ctx, level, first, count):
        samples = numpy.full((count, 2), level, "i2")
        samples[:, 0] = numpy.arange(first, first + count) % {SOUND_COUNT}
        stamp = self.starts.setdefault(level, time.monotonic_ns()) + first * 10**9 // 48000
        ctx.outputs.write("audio", AudioBlock(samples, 48000, stamp).to_bag())

    def stutter(self, ctx, level):
        '''After the first, blocks of 10 ms come four at a time, and up to 30 ms late.'''
        start = time.monotonic()
        for index in range({SOUND_COUNT} // 480):
            time.sleep(max(0, start + (index + 3) // 4 * 0.04 - time.monotonic()))
            self.send(ctx, level, index * 480, 480)

    def start(self, ctx):
        self.starts = {{}}
        self.wait_for("speak")
        self.stutter(ctx, 4000)
        time.sleep(0.4)  # longer than the device's buffer lasts
        self.stutter(ctx, 8000)
        self.send(ctx, -4000, 0, 48000 * 20)
        self.wait_for("hush")
        ctx.outputs.write("hush", {{}})
        self.wait_for("again")
        self.stutter(ctx, 12000)
        self.send(ctx, 16000, 0, {SOUND_COUNT})  # at once, so that the device is full at the stop
        with open("starts.json", "w") as file:
            json.dump(self.starts, file)
        ctx.finish()

    def wait_for(self, name):
        while not os.path.exists(name):
            time.sleep(0.02)
"""


def test_a_speaker_cushions_each_sound_flushes_and_plays_to_the_end(desk):
    wiring = f"""{DEVICES}
        voice = b.add(Voice)
        b.connect(voice.output("audio"), speaker.input("audio"), capacity=1000)
        b.connect(voice.output("hush"), speaker.input("flush"))
    """
    project = desk.launch("talk", wiring, NODES + VOICE, settle=False).project
    desk.wait_flowing("talk", "ear")
    (project / "speak").touch()
    long_sound = numpy.int16(-4000).tobytes()
    wait_for(lambda: (project / "heard.pickle").read_bytes().count(long_sound) > 4800, "the long sound")
    (project / "hush").touch()
    flushed = desk.wait_logged("talk", "a flush threw away")["attrs"]
    (project / "again").touch()
    wait_for(lambda: desk.states("talk")["speaker"] != "Running", "the speaker's end")
    desk.wait_flowing("talk", "ear", 15)
    assert "error_reason" not in desk.nodes("talk")["speaker"]
    desk.call("stop", "talk")

    bags = heard(project)["microphone"]
    counts, levels = (samples_of(*bags) * 32768).T
    arrivals = numpy.repeat([bag["arrival_ns"] for bag in bags], [bag["sample_count"] for bag in bags])
    starts = parse((project / "starts.json").read_text())
    places = {int(level): numpy.flatnonzero(abs(levels - int(level)) < 20) for level in starts}
    for level in 4000, 8000, 12000, 16000:
        assert len(places[level]) > 0.8 * SOUND_COUNT, f"the sound at {level} has dropouts"
    for level in 4000, 8000, 12000:  # the first, one after a pause, and one after a flush
        # A server takes its samples up to one cycle early. Being busy can only add to this.
        assert arrivals[places[level][0]] - starts[str(level)] > 0.055 * SECOND, f"the sound at {level} has no cushion"
    assert numpy.sort(counts[places[16000]])[-100] > SOUND_COUNT - 3600, "the end was cut off"
    assert places[-4000][-1] < places[12000][100]
    assert len(places[-4000]) / 48000 + flushed["flushed_ns"] / SECOND == pytest.approx(20, abs=0.5)


SLOW = """
@node(execution="manual")
class Slow:
    def setup(self, ctx):
        time.sleep(1)
        with open("ready_ns", "w") as file:
            file.write(str(time.monotonic_ns()))
"""


@pytest.mark.parametrize("wakes_slowly", [True])
def test_a_microphone_sends_no_old_audio_after_a_slow_setup_or_an_overrun(desk):
    project = desk.launch("late", DEVICES + "        b.add(Slow)", NODES + SLOW).project
    desk.wait_flowing("late", "ear", 25)
    with desk.suspended(desk.nodes("late")["microphone"]["pid"]):
        time.sleep(0.5)  # longer than the device's buffer lasts
    desk.wait_logged("late", "the microphone overran")
    desk.wait_flowing("late", "ear", 10)
    lost = desk.nodes("late")["microphone"]["metrics"]["lost_at_source"]
    desk.call("stop", "late")

    bags = heard(project)["microphone"]
    assert start_of(bags[0]) > int((project / "ready_ns").read_text()) - SECOND // 10
    assert -0.02 < numpy.median([bag["arrival_ns"] - end_of(bag) for bag in bags]) / SECOND < 0.1
    gaps = gaps_in(bags)
    assert len(gaps) <= 3 and max(gaps) >= 0.4 and 20 <= lost <= (sum(gaps) + 0.5) * 50


HUM = """
@node(interval_ms=20)
class Hum:
    @node.output()
    def audio(self): ...

    def process(self, ctx):
        samples = (1234).to_bytes(2, "little") * 1920
        ctx.outputs.write("audio", dict(samples=samples, dtype="i16", sample_rate=48000, channels=2, sample_count=960))
"""


def test_both_name_a_server_that_was_killed_and_come_back_with_it(server, desk):
    wiring = DEVICES + '        b.connect(b.add(Hum).output("audio"), speaker.input("audio"))'
    project = desk.launch("hum", wiring, NODES + HUM).project
    recording, hum = project / "heard.pickle", numpy.full(100, 1234, "<i2").tobytes()
    wait_for(lambda: recording.exists() and hum in recording.read_bytes(), "the hum")
    server.kill()
    reasons = [
        desk.wait_logged("hum", words)["message"]
        for device in ("microphone monitor", "speaker speaker")
        for words in (f"the {device} has stopped", f"cannot open the {device}")
    ]
    assert all("sound server" in reason for reason in reasons), reasons
    wait_for(lambda: desk.link("hum", "ear")["metrics"]["queued"] == 0, "the last bag")
    size = recording.stat().st_size

    server.start()
    wait_for(lambda: hum in recording.read_bytes()[size + 4096 :], "the hum's return")
    assert desk.states("hum")["microphone"] == desk.states("hum")["speaker"] == "Running"
