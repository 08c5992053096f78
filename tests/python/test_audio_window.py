"""`audio_window=`, and the SDK's types for audio."""

from pathlib import Path

import numpy
import pytest

from support.audio import NODES, SECOND, START_NS, error_from_tone, heard, samples_of, start_of
from support.desk import BUILD, wait_for

WINDOWS = """
@node
class Windows:
    @node.input(delivery_profile="lossless",
                audio_window=AudioWindowContract(sample_rate=16000, dtype="f32", window_size=400, hop=160, channels=1))
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        block, source = ctx.inputs.read_from_inbound_link("audio", into=AudioBlock)
        if block is not None:
            assert block.samples.shape == (400, 1)
            ctx.outputs.write("out", block.to_bag() | {"from": source.split("/")[0]})

@node
class Sparse:
    @node.input("Sound", delivery_profile="lossless",
                audio_window=AudioWindowContract(sample_rate=48000, dtype="i16", window_size=100, hop=1000))
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        for bag in ctx.inputs.read_all("sound"):
            ctx.outputs.write("out", bag)

@node
class Stamps:
    @node.input(delivery_profile="lossless")
    def audio(self): ...

    def process(self, ctx):
        bag, timestamp_ns = ctx.inputs.read_with_timestamp("audio")
        assert timestamp_ns == bag["first_sample_timestamp_ns"]
"""
TONES = {
    "bulk": {"blocks": 1, "size": 44541, "rate": 44100, "channels": 6, "hertz": 300},
    "crumbs": {"blocks": 1155, "size": 7, "rate": 8000, "dtype": "i16", "hertz": 200},
    "gappy": {"blocks": 100, "size": 480, "channels": 2, "missing": [50], "hertz": 440},
    "fast": {"blocks": 300, "size": 480, "speed": 1.001, "hertz": 100},
}


def test_windows_have_their_size_and_time_and_keep_links_and_runs_apart(desk):
    wiring = f"""
        ear, windows, sparse = b.add(Ear), b.add(Windows), b.add(Sparse)
        for name, config in {TONES!r}.items():
            tone = b.add(Tone, name=name, config=config)
            b.connect(tone.output("audio"), windows.input("audio"))
            if name == "gappy":
                b.connect(tone.output("audio"), sparse.input("sound"))
        b.connect(windows.output("out"), b.add(Stamps).input("audio"))
        for reader in windows, sparse:
            b.connect(reader.output("out"), ear.input("audio"))
    """
    done = desk.run_to_end("windows", wiring, NODES + WINDOWS, "--strict")
    bags = heard(done.project)

    starts_ms = {
        "bulk": range(0, 990, 10),
        "crumbs": range(0, 990, 10),
        "gappy": [*range(0, 480, 10), *range(510, 980, 10)],
        "fast": numpy.arange(0, 2980, 10) / 1.001,
    }
    for name, tone in TONES.items():
        windows = [bag for bag in bags["windows"] if bag["from"] == name]
        assert [(start_of(bag) - START_NS) / 1e6 for bag in windows] == pytest.approx(list(starts_ms[name]), abs=0.01)
        assert max(error_from_tone(bag, tone["hertz"]) for bag in windows) < 0.01, name

    assert [round((start_of(bag) - START_NS) * 48000 / SECOND) for bag in bags["sparse"]] == [
        *range(0, 24000, 1000),
        *range(24480, 47900, 1000),
    ]
    assert {(bag["dtype"], bag["channels"], bag["sample_count"]) for bag in bags["sparse"]} == {("i16", 2, 100)}
    assert max(map(error_from_tone, bags["sparse"])) < 0.001
    assert sum("gappy/audio has a gap" in record["message"] for record in done.records) == 2


def test_a_drop_restarts_the_window_even_where_no_timestamp_shows_it(desk):
    nodes = """
@node(execution="manual")
class Ramp:
    @node.output()
    def audio(self): ...

    def start(self, ctx):
        import numpy
        for first in range(0, 1000, 10):
            while first == 10 and not os.path.exists("first was read"):
                time.sleep(0.005)
            ctx.outputs.write("audio", AudioBlock(numpy.arange(first, first + 10, dtype="i2"), 8000).to_bag())
        open("all were sent", "w").close()

@node
class Late:
    @node.input(delivery_profile="ordered", capacity=5,
                audio_window=AudioWindowContract(sample_rate=8000, dtype="i16", window_size=25))
    def audio(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        if ctx.inputs.has_data("audio"):
            ctx.outputs.write("out", ctx.inputs.read("audio"))
        open("first was read", "w").close()
        while not os.path.exists("all were sent"):
            time.sleep(0.005)
"""
    wiring = """
        late = b.add(Late)
        b.connect(b.add(Ramp).output("audio"), late.input("audio"))
        b.connect(late.output("out"), b.add(Ear).input("audio"))
    """
    project = desk.launch("drop", wiring, NODES + nodes).project
    wait_for(lambda: desk.link("drop", "ear")["metrics"]["received"] == 2, "the windows")
    assert desk.wait_logged("drop", "has a gap")["attrs"] == {"samples_left_out": 10}
    maps = {name: Path(f"/proc/{node['pid']}/maps").read_text() for name, node in desk.nodes("drop").items()}
    assert [name for name in maps if "libswresample" in maps[name]] == ["late"]
    desk.call("stop", "drop")
    assert (samples_of(*heard(project)["late"])[:, 0] * 32768).tolist() == list(range(950, 1000))


def test_the_last_window_is_not_left_in_the_filter(desk):
    wiring = """
        stage = b.add(Windows), "audio", "out"
        chain(b, b.add(Ear), b.add(Tone, config={"blocks": 1, "size": 1200}), stage)
    """
    assert len(heard(desk.run_to_end("short", wiring, NODES + WINDOWS, "--strict").project)["windows"]) == 1


def test_the_types_of_audio_check_what_they_are_given(monkeypatch):
    monkeypatch.syspath_prepend(BUILD / "python")
    from tatolab.stream import AudioBlock, AudioWindowContract, EncodedAudioPacket, node

    bag = AudioBlock(numpy.array([[0.25, 0.5, 1], [-0.25, -0.5, -1]]).T, 8000, 7).to_bag()
    assert bag["samples"] == numpy.array([0.25, -0.25, 0.5, -0.5, 1, -1], "<f4").tobytes()
    block = AudioBlock.from_bag(bag | {"extra": 1})
    assert (block.sample_count, block.channels, block.dtype, block.first_sample_timestamp_ns) == (3, 2, "f32", 7)

    packet = {"bitstream": b"x", "codec": "opus", "is_sync_point": True, "group_index": 0, "sequence_index": 0}
    packet |= {"sample_rate": 48000, "channels": 1, "sample_count": 960, "pre_skip": 312}
    assert EncodedAudioPacket.from_bag(packet | {"extra": 1}).to_bag() == packet

    window = {"sample_rate": 16000, "dtype": "f32", "window_size": 400}
    for words, attempt in {
        "not sound: it has no samples": lambda: AudioBlock.from_bag(packet),
        "not encoded sound: it has no bitstream": lambda: EncodedAudioPacket.from_bag(bag),
        "24 bytes, which is not 4 samples": lambda: AudioBlock.from_bag(bag | {"sample_count": 4}),
        "floats or int16": lambda: AudioBlock(numpy.arange(3), 8000),
        "second axis": lambda: AudioBlock(numpy.zeros((2, 960)), 8000),
        "The choices: f32, i16": lambda: AudioWindowContract(**window | {"dtype": "f64"}),
        "hop must be from 1": lambda: AudioWindowContract(**window, hop=0),
        "window_size must be a whole number": lambda: AudioWindowContract(**window | {"window_size": 0.025}),
        "of type AudioWindowContract": lambda: node.input(delivery_profile="ordered", audio_window=window),
    }.items():
        with pytest.raises((TypeError, ValueError), match=words):
            attempt()
