"""AacEncoder, judged by what ffmpeg makes of its clips."""

import numpy
import pytest
from test_mp4_sink import tracks_of

from support.footage import ffmpeg

BEEPER = """
import numpy

@node(execution="manual")
class Beeper:
    def __init__(self, config): ...

    @node.output()
    def audio(self): ...

    def start(self, ctx):
        rate, channels = ctx.config["rate"], ctx.config["channels"]
        seconds = numpy.arange(4 * rate) / rate
        wave = (0.5 * numpy.sin(6283 * seconds) * (seconds % 1 >= 0.9)).astype("f4")
        wave[5] = numpy.nan
        for tenth, block in enumerate(numpy.split(wave[:, None] * numpy.float32([1, 0][:channels]), 40)):
            if not 12 <= tenth < 17:
                ctx.outputs.write("audio", AudioBlock(block, rate, 10**10 + tenth * 10**8).to_bag())
        ctx.finish()
"""


@pytest.mark.parametrize(("rate", "channels"), [(8000, 1), (44100, 2)])
def test_a_clip_has_all_the_audio_at_its_time_with_silence_for_a_gap(desk, rate, channels):
    wiring = f"""
        beeper, aac = b.add(Beeper, config={{"rate": {rate}, "channels": {channels}}}), b.add(AacEncoder)
        sink = b.add(Mp4Sink, config={{"path": "out.mp4"}})
        b.connect(beeper.output("audio"), aac.input("audio"), delivery_profile="lossless")
        b.connect(aac.output("encoded_audio"), sink.input("tracks"), delivery_profile="lossless")
    """
    file = desk.run_to_end("beeps", wiring, BEEPER, "--strict").project / "out.mp4"
    (track,) = tracks_of(file)
    assert (track.codec_name, track.profile, track.sample_rate, track.channels) == ("aac", "LC", "48000", channels)
    samples = numpy.frombuffer(ffmpeg("-xerror -i", file, "-f f32le -"), "<f4").reshape(-1, channels)
    loud = numpy.flatnonzero(abs(samples[:, 0]) > 0.25) / 48000 + track.times[0]  # which is before 0, by the lead-in
    starts = loud[numpy.diff(loud, prepend=-1) > 0.5]
    assert starts[0] == pytest.approx(0.9, abs=0.002)
    assert [*starts[1:], loud[-1]] == pytest.approx([1.9, 2.9, 3.9, 4], abs=0.017)
    assert abs(samples[:, 1:]).max(initial=0) < 0.01
