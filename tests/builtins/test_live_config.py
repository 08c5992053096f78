"""What `tatolab set` changes in a built-in without a restart."""

from itertools import pairwise

import pytest

from support.audio import NODES as AUDIO_NODES
from support.audio import error_from_tone, gaps_in, heard
from support.desk import wait_for
from support.footage import KEEPER, kept_frames

# Sends 150 bags, and as many again for each file `more` that appears.
ROUNDS = """
@node(interval_ms=1)
class Rounds:
    def __init__(self, config):
        self.kind, self.sent, self.goal = config["kind"], 0, 150

    @node.output()
    def out(self): ...

    def process(self, ctx):
        import numpy
        if self.sent == self.goal and os.path.exists("more"):
            os.remove("more")
            self.goal += 150
        if self.sent == self.goal:
            return
        if self.kind == "audio":
            ctx.outputs.write("out", tone_bag(self.sent * 700, 700))
        else:
            frame = ctx.new_frame(160, 120, timestamp_ns=10**12 + self.sent * 10**9 // 30)
            with frame.cpu() as pixels:
                pixels[:] = numpy.random.default_rng(self.sent).integers(96, 160, (120, 160, 1))
            ctx.outputs.write("out", frame)
        self.sent += 1
"""


def run_rounds(desk, wiring, last_node, *settings):
    """One round, and another after each setting, all by one process of `encoder`. Returns what the Ear kept."""
    project = desk.launch("live", wiring, AUDIO_NODES + ROUNDS).project
    pid = desk.nodes("live")["encoder"]["pid"]
    for done, setting in enumerate([*settings, None], 1):
        wait_for(lambda n=150 * done: desk.link("live", last_node)["metrics"]["received"] == n, "a round")
        if setting:
            desk.call("set", "live", *setting.split())
            (project / "more").touch()
    assert desk.nodes("live")["encoder"]["pid"] == pid
    desk.call("stop", "live")
    return heard(project)


def bits_in(packets):
    return sum(8 * len(packet["bitstream"]) for packet in packets)


@pytest.mark.parametrize("codec", ["H264", "H265"])
def test_a_video_encoder_takes_a_new_bit_rate_and_key_frame_interval(desk, codec):
    wiring = f"""
        encoder = b.add({codec}Encoder, name="encoder", config={{"encoder": "software"}})
        decoder = b.add({codec}Decoder, name="decoder")
        b.connect(b.add(Rounds, config={{"kind": "video"}}).output("out"), encoder.input("video"),
                  delivery_profile="lossless")
        b.connect(encoder.output("encoded_video"), b.add(Ear).input("audio"))
        b.connect(encoder.output("encoded_video"), decoder.input("encoded_video"), delivery_profile="lossless")
        b.connect(decoder.output("video"), b.add(Drain).input("inp"), delivery_profile="lossless")
    """
    settings = "encoder.bitrate_bps=1000000", "encoder.bitrate_bps=250000 encoder.keyframe_interval_seconds=1"
    packets = run_rounds(desk, wiring, "drain", *settings)["encoder"]
    assert [packet["sequence_index"] for packet in packets] == list(range(450))
    assert bits_in(packets[180:300]) / 4 == pytest.approx(1000000, rel=0.25)
    assert bits_in(packets[330:]) / 4 == pytest.approx(250000, rel=0.25)
    keys = [packet["sequence_index"] for packet in packets if packet["is_sync_point"]]
    assert {150, 300} <= set(keys) and max(b - a for a, b in pairwise(keys) if a >= 300) == 30


def test_the_opus_encoder_takes_a_new_bit_rate_with_no_gap_or_click(desk):
    wiring = """
        encoder = b.add(OpusEncoder, name="encoder", config={"bitrate_bps": 64000})
        ear, source = b.add(Ear), b.add(Rounds, config={"kind": "audio"})
        b.connect(source.output("out"), encoder.input("audio"), delivery_profile="lossless")
        b.connect(encoder.output("encoded_audio"), ear.input("audio"))
        decoder = b.add(OpusDecoder, name="decoder")
        b.connect(encoder.output("encoded_audio"), decoder.input("encoded_audio"), delivery_profile="lossless")
        b.connect(decoder.output("audio"), ear.input("audio"))
    """
    bags = run_rounds(desk, wiring, "encoder", "encoder.bitrate_bps=192000")
    assert bits_in(bags["encoder"][115:215]) > 2 * bits_in(bags["encoder"][5:105])
    assert gaps_in(bags["decoder"]) == [] and max(map(error_from_tone, bags["decoder"][2:-2])) < 0.02


def test_the_pattern_changes_size_and_refuses_one_that_no_frame_holds(desk):
    wiring = """
        source = b.add(TestPatternSource, name="source", config={"width": 16, "height": 8})
        b.connect(source.output("video"), b.add(Keeper).input("video"))
    """
    project = desk.launch("live", wiring, KEEPER).project
    pid = desk.nodes("live")["source"]["pid"]
    desk.wait_flowing("live", "keeper")
    assert "more than a frame holds" in desk.refusal("set", "live", "source.width=16384", "source.height=16384")
    desk.call("set", "live", "source.width=32", "source.pattern=motion")
    desk.wait_flowing("live", "keeper")
    assert desk.nodes("live")["source"]["pid"] == pid
    desk.call("stop", "live")
    frames = kept_frames(project)["source"]
    assert (frames[0].pixels.shape, frames[-1].pixels.shape) == ((8, 16, 4), (8, 32, 4))
    assert frames[-1].pixels[0, 0].tolist() == [24, 32, 48, 255]
