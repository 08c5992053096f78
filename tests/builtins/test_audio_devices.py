"""MicrophoneSource and SpeakerSink, on ALSA's `file` device and on a fake card. No real device is ever opened."""

import subprocess
import time

import numpy
import pytest

from support.audio import NODES, SECOND, end_of, gaps_in, heard, samples_of
from support.desk import BUILD, parse, wait_for
from support.footage import ffmpeg

CONFIG = """
pcm_type.fake.lib "{build}/tests/fakes/libfake_sound_card.so"
pcm.tape {{
    type file, slave.pcm.type null, file "/dev/null", infile "{folder}/tape.raw"
    hint.description "A tape\nof \\"noise\\""
}}
pcm.recorder {{ type file, slave.pcm.type null, file "{folder}/recorder.raw" }}
pcm.card {{ type fake, file "{folder}/card.raw", speed 1.001 }}
pcm.slow {{ type fake, file "{folder}/slow.raw", speed 0.96 }}
"""


@pytest.fixture
def desk(desk):
    (desk.folder / "alsa.conf").write_text(CONFIG.format(build=BUILD, folder=desk.folder))
    desk.env["ALSA_CONFIG_PATH"] = str(desk.folder / "alsa.conf")
    (desk.folder / "card.raw").touch()
    (desk.folder / "slow.raw").touch()
    return desk


def played_on(path):
    """The left channel of what a fake card was given, without the silence that comes before each sound."""
    data = numpy.fromfile(path, "u1")
    left = data[: len(data) // 6 * 6].reshape(-1, 6)[:, :3]
    samples = numpy.pad(left, ((0, 0), (1, 0))).view("<i4")[:, 0] / 2**31
    return samples[samples != 0]


def test_samples_pass_from_microphone_to_speaker_unchanged_and_at_their_pace(desk):
    noise = numpy.random.default_rng(1).integers(-32768, 32768, (8000, 2), dtype="<i2")
    noise.tofile(desk.folder / "tape.raw")
    wiring = """
        microphone = b.add(MicrophoneSource, config={"device_id": "tape", "sample_rate": 16000, "channels": 2})
        for reader in b.add(Ear), b.add(SpeakerSink, config={"device_id": "recorder"}):
            b.connect(microphone.output("audio"), reader.input("audio"), capacity=1000)
    """
    project = desk.launch("echo", wiring, NODES).project
    desk.wait_flowing("echo", "ear", 25)
    desk.call("stop", "echo")

    bags = heard(project)["microphonesource"]
    assert {(bag["dtype"], bag["sample_rate"], bag["sample_count"]) for bag in bags} == {("i16", 16000, 320)}
    assert (samples_of(*bags)[:8000] * 32768 == noise).all()
    assert gaps_in(bags, 0) == [] and all(end_of(bag) <= bag["arrival_ns"] for bag in bags)
    assert (desk.folder / "recorder.raw").read_bytes() == b"".join(bag["samples"] for bag in bags)


def test_a_microphone_converts_counts_overruns_and_survives_a_replug(desk):
    wiring = """
        microphone = b.add(MicrophoneSource, name="mic", config={"device_id": "card", "sample_rate": 16000})
        b.connect(microphone.output("audio"), b.add(Ear).input("audio"))
    """
    project = desk.launch("usb", wiring, NODES).project
    desk.wait_flowing("usb", "ear", 10)
    with desk.suspended(desk.nodes("usb")["mic"]["pid"]):
        time.sleep(0.5)  # longer than the card's buffer lasts
    desk.wait_logged("usb", "the microphone overran")
    desk.wait_flowing("usb", "ear", 10)
    (desk.folder / "card.raw").unlink()
    desk.wait_logged("usb", "the microphone card was unplugged")
    desk.wait_logged("usb", "cannot open the microphone card")
    link = lambda: desk.link("usb", "ear")["metrics"]  # noqa: E731
    wait_for(lambda: link()["queued"] == 0, "the last bag")
    count, lost = link()["received"], desk.nodes("usb")["mic"]["metrics"]["lost_at_source"]

    (desk.folder / "card.raw").touch()
    desk.wait_flowing("usb", "ear")
    desk.call("stop", "usb")
    bags = heard(project)["mic"][:count]
    assert {(bag["dtype"], bag["sample_rate"], bag["channels"]) for bag in bags} == {("f32", 16000, 1)}
    assert samples_of(*bags) == pytest.approx(0.375, abs=0.001)
    assert all(end_of(bag) < bag["arrival_ns"] + SECOND // 50 for bag in bags), "stamped after its capture"
    gaps = gaps_in(bags)
    assert max(gaps) >= 0.45 and lost == pytest.approx(sum(gaps) * 50, abs=2 * len(gaps))


def test_a_speaker_converts_plays_to_the_end_and_keeps_up_with_its_sender(desk):
    ffmpeg("-f lavfi -i aevalsrc=0.25:s=16000:d=2", desk.folder / "level.wav")
    wiring = """
        source = b.add(FileSource, config={"path": "../level.wav", "realtime": False})
        for name in "card", "slow":
            b.connect(source.output("audio"), b.add(SpeakerSink, config={"device_id": name}).input("audio"))
    """
    done = desk.run_to_end("play", wiring, "", "--strict")
    card, slow = played_on(desk.folder / "card.raw"), played_on(desk.folder / "slow.raw")
    assert numpy.concatenate([card, slow]) == pytest.approx(0.25, abs=0.001)
    assert len(card) == pytest.approx(88200, abs=3)
    data = (desk.folder / "card.raw").read_bytes()
    assert (len(data) - len(data.lstrip(b"\0"))) // 6 == 3528, "80 ms of silence come first"
    # Its lag grows, so it is given fewer samples, but never so few that the pitch is off. Running dry resets the lag.
    ran_dry = any("ran dry" in record["message"] for record in done.records)
    assert 0.995 * 88200 <= len(slow) < (88204 if ran_dry else 88100)


VOICE = """
@node(execution="manual")
class Voice:
    '''Says three blocks of a minute. The files `hush` and `again` then make it flush, and say a little more.'''

    @node.output()
    def audio(self): ...

    @node.output()
    def hush(self): ...

    def say(self, ctx, level, seconds):
        import numpy
        ctx.outputs.write("audio", AudioBlock(numpy.full((int(8000 * seconds), 1), level, "f4"), 8000, 0).to_bag())

    def start(self, ctx):
        for _ in range(3):
            self.say(ctx, 0.25, 60)
        self.wait_for("hush")
        ctx.outputs.write("hush", {})
        self.wait_for("again")
        self.say(ctx, -0.5, 0.1)
        ctx.finish()

    def wait_for(self, name):
        while not os.path.exists(name):
            time.sleep(0.02)
"""


def test_a_flush_silences_and_counts_what_is_queued_and_later_sound_plays(desk):
    wiring = """
        voice, speaker = b.add(Voice), b.add(SpeakerSink, config={"device_id": "card"})
        b.connect(voice.output("audio"), speaker.input("audio"))
        b.connect(voice.output("hush"), speaker.input("flush"))
    """
    run = desk.launch("talk", wiring, VOICE, flags=["--strict"], settle=False)
    card = desk.folder / "card.raw"
    wait_for(lambda: card.stat().st_size > 6 * 22050, "half a second of audio")
    (run.project / "hush").touch()
    counted = desk.wait_logged("talk", "a flush threw away")["attrs"]
    given = len(played_on(card))
    (run.project / "again").touch()
    assert run.wait(30) == 0

    assert counted["queued_bags"] == 2 and counted["flushed_ns"] == counted["total_flushed_ns"]
    # What the card was given and had not yet played is counted too: at most its buffer.
    assert -0.001 < counted["flushed_ns"] / SECOND + given / 44100 - 180 < 0.26
    after = played_on(card)[given:]
    assert len(after) == pytest.approx(4410, abs=6) and after == pytest.approx(-0.5, abs=0.01)


def test_a_speaker_comes_back_after_a_replug(desk):
    ffmpeg("-f lavfi -i sine=d=1", desk.folder / "tone.wav")
    wiring = """
        source = b.add(FileSource, config={"path": "../tone.wav", "loop": True})
        b.connect(source.output("audio"), b.add(SpeakerSink, config={"device_id": "card"}).input("audio"))
    """
    desk.launch("play", wiring)
    card = desk.folder / "card.raw"
    wait_for(lambda: card.stat().st_size, "some audio")
    card.unlink()
    desk.wait_logged("play", "the speaker card was unplugged")
    card.touch()
    wait_for(lambda: len(played_on(card)) > 441, "more audio")
    assert abs(played_on(card)).max() == pytest.approx(0.125, abs=0.01)


def test_a_missing_device_is_a_clear_error(desk):
    desk.launch("none", 'b.add(MicrophoneSource, name="microphone"); b.add(SpeakerSink, name="speaker")', settle=False)
    wait_for(lambda: set(desk.states("none").values()) == {"Error"}, "the errors")
    for name, node in desk.nodes("none").items():
        assert f"cannot open the {name} default: there is no such device" in node["error_reason"]
        assert "tatolab devices" in node["error_reason"]
    assert not [record for record in desk.records("none") if record["intercepted"]]


def test_devices_are_listed_as_json(desk):
    command = [BUILD / "python/tatolab/libexec/tatolab-alsa", "--devices"]
    listed = parse(subprocess.run(command, env=desk.env, capture_output=True, check=True).stdout)
    assert {"device_id": "tape", "name": 'A tape of "noise"', "microphone": True, "speaker": True} in listed
