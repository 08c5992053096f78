"""OpusEncoder and OpusDecoder."""

import numpy
import pytest

from support.audio import NODES, SECOND, START_NS, end_of, error_from_tone, gaps_in, heard, samples_of, start_of

PACKET_NS = SECOND // 50
TONES = {
    "plain": {"blocks": 50, "size": 960, "channels": 2},
    "phone": {"blocks": 1143, "size": 7, "rate": 8000, "dtype": "i16"},
    "bulk": {"blocks": 1, "size": 44100, "rate": 44100, "channels": 6},
    "gappy": {"blocks": 100, "size": 480, "missing": [20, *range(50, 70)]},
    "fast": {"blocks": 600, "size": 800, "rate": 8000, "speed": 1.001, "hertz": 100},
}


def test_audio_of_any_shape_comes_back_at_its_own_time(desk):
    wiring = f"""
        ear = b.add(Ear)
        for name, config in {TONES!r}.items():
            encoder = b.add(OpusEncoder, name=name + "-opus", config={{"bitrate_bps": 96000}})
            stages = (encoder, "audio", "encoded_audio"), (b.add(OpusDecoder, name=name), "encoded_audio", "audio")
            chain(b, ear, b.add(Tone, config=config), *stages)
    """
    done = desk.run_to_end("opus", wiring, NODES, "--strict")
    bags = heard(done.project)

    for name, tone in TONES.items():
        packets, blocks = bags[f"{name}-opus"], bags[name]
        same = {"codec": "opus", "is_sync_point": True, "sample_rate": 48000, "sample_count": 960, "pre_skip": 312}
        same["channels"] = min(tone.get("channels", 1), 2)
        assert all(same.items() <= packet.items() for packet in packets), name
        assert [packet["sequence_index"] for packet in packets] == list(range(len(packets)))
        assert numpy.diff([packet["timestamp_ns"] for packet in packets]).min() > 0.99 * PACKET_NS

        end_ns = START_NS + tone["blocks"] * tone["size"] / tone.get("rate", 48000) / tone.get("speed", 1) * SECOND
        assert start_of(blocks[0]) == START_NS
        assert 0 <= end_of(blocks[-1]) - end_ns <= PACKET_NS, f"{name} was not flushed, or has drifted"
        if name != "gappy":
            assert gaps_in(blocks) == []
            assert max(error_from_tone(block, tone.get("hertz", 440)) for block in blocks[2:-2]) < 0.04, name

    # The short gap is silence of its own length, and the long one is a jump in the stamps.
    blocks = bags["gappy"]
    assert gaps_in(blocks) == [pytest.approx(0.18, abs=0.001)]
    assert abs(samples_of(*blocks)[9700:9980]).max() < 0.1
    assert max(map(error_from_tone, blocks[13:24] + blocks[29:-2])) < 0.04
    assert "gaps in the sound: 2" in [record["message"] for record in done.records]


def test_bad_bags_and_missing_packets_are_counted_and_the_rest_plays(desk):
    nodes = """
@node
class Vandal:
    @node.input(delivery_profile="lossless")
    def inp(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        bag = ctx.inputs.read("inp")
        changes = {20: {"bitstream": b"\\xff\\xff"}, 30: {"bitstream": b""}, 35: {"channels": 9}}
        if bag["sequence_index"] not in (10, 11):
            ctx.outputs.write("out", bag | changes.get(bag["sequence_index"], {}))

@node(execution="manual")
class Sloppy:
    @node.output()
    def audio(self): ...

    def start(self, ctx):
        good = tone_bag(0, 48000)
        for bag in {"i": 1}, good | {"dtype": "f64"}, good | {"sample_count": 7}, good | {"channels": 0}, good:
            ctx.outputs.write("audio", bag)
"""
    wiring = """
        stages = [(b.add(OpusEncoder), "audio", "encoded_audio"), (b.add(Vandal), "inp", "out")]
        chain(b, b.add(Ear), b.add(Sloppy), *stages, (b.add(OpusDecoder), "encoded_audio", "audio"))
    """
    child = desk.launch("rough", wiring, NODES + nodes)
    for words in (
        "no `samples`",
        '"f32" or "i16"',
        "has 192000 bytes, but 7 samples",
        "`channels` must be",
        "9 channels",
    ):
        desk.wait_logged("rough", words)
    desk.wait_logged("rough", "packets are missing")
    desk.wait_metric("rough", "opusdecoder", "process_errors", lambda errors: errors >= 3)
    metrics = {name: node["metrics"] for name, node in desk.nodes("rough").items()}
    assert (metrics["opusencoder"]["process_errors"], metrics["opusdecoder"]["lost_at_source"]) == (4, 1)
    assert metrics["opusdecoder"]["process_errors"] == 3
    desk.call("stop", "rough")
    assert gaps_in(heard(child.project)["opusdecoder"]) == pytest.approx([0.04, 0.02, 0.02, 0.02])


def test_two_audio_links_are_not_chopped_together(desk):
    wiring = """
        encoder = b.add(OpusEncoder)
        for _ in range(2):
            b.connect(b.add(Ticker).output("out"), encoder.input("audio"))
    """
    desk.launch("both", wiring, settle=False)
    desk.wait_logged("both", "has 2 links, and it does not mix sound")
