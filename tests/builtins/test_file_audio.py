"""FileSource's `audio`."""

import os

import numpy
import pytest

from support.audio import NODES, SECOND, end_of, gaps_in, heard, samples_of, start_of
from support.desk import wait_for
from support.footage import ffmpeg

LEVELS = "-f lavfi -i aevalsrc=0.25|-0.5:s=44100:d=1"
TONE = "-f lavfi -i sine=d=1:r=44100"
VIDEO = "-f lavfi -i color=s=32x32:r=10:d=1"
# A flash and a click, both at 0.5 s.
CLAP = "-f lavfi -i color=s=32x32:r=10:d=1 -f lavfi -i aevalsrc=between(t\\,0.5\\,0.6)*sin(6000*t):s=48000:d=1"


def play(desk, names, ports=("audio",), **config):
    wiring = f"""
        ear = b.add(Ear)
        for name in {list(names)!r}:
            source = b.add(FileSource, name=name, config={{"path": "../" + name, "realtime": False}} | {config!r})
            for port in {ports!r}:
                b.connect(source.output(port), ear.input("audio"))
    """
    done = desk.run_to_end("play", wiring, NODES)
    return heard(done.project), [record["message"] for record in done.records if record["level"] == "warn"]


def test_any_sample_format_and_layout_gives_its_samples(desk):
    exact = {
        "u8.wav": ("-c pcm_u8", "f32"),
        "s24.aiff": ("-c pcm_s24be", "f32"),
        "f64.wav": ("-c pcm_f64le", "f32"),
        "planar.m4a": ("-c alac -sample_fmt s16p", "i16"),
        "cover.flac": ("-c:v copy -disposition:v attached_pic -sample_fmt s16", "i16"),
    }
    lossy = {"song.mp3": "", "song.ogg": "", "song.mka": "-c aac", "surround.ac3": "-ac 6", "film.mp4": VIDEO}
    ffmpeg(VIDEO, "-frames:v 1", desk.folder / "cover.png")
    for name, (options, _) in exact.items():
        ffmpeg(LEVELS, *(["-i", desk.folder / "cover.png"] if "cover" in name else []), options, desk.folder / name)
    for name, options in lossy.items():
        ffmpeg(TONE, options, desk.folder / name)
    bags, warnings = play(desk, exact | lossy)

    assert warnings == []
    for name, (_, dtype) in exact.items():
        assert {bag["dtype"] for bag in bags[name]} == {dtype}
        assert samples_of(*bags[name]).tolist() == [[0.25, -0.5]] * 44100, name
    for name in exact | lossy:
        assert bags[name][0]["position_ns"] == 0 and gaps_in(bags[name]) == [], name
        assert (end_of(bags[name][-1]) - start_of(bags[name][0])) / SECOND == pytest.approx(1, abs=0.06), name
        assert {(bag["sample_rate"], bag["channels"]) for bag in bags[name]} == {
            (44100, 2 if name in exact else 6 if "surround" in name else 1)
        }


def test_audio_keeps_its_place_against_the_video(desk):
    clicks = {"clap.mp4": 0.5, "clap.ts": 0.5, "late.mkv": 0.8, "early.mkv": 0.2}
    shifts = {"late.mkv": "-af asetpts=PTS+0.3/TB -c:a flac", "early.mkv": "-vf setpts=PTS+3 -vsync 0 -c:a flac"}
    for name in clicks:
        ffmpeg(CLAP, shifts.get(name, ""), desk.folder / name)
    bags, _ = play(desk, clicks, ("video", "audio"))

    for name, click_s in clicks.items():
        frames, blocks = bags[f"{name}/video"], bags[f"{name}/audio"]
        heard_ns = start_of(blocks[0]) + numpy.argmax(abs(samples_of(*blocks)) > 0.3) * SECOND / 48000
        assert (heard_ns - frames[0]["timestamp_ns"]) / SECOND == pytest.approx(click_s, abs=0.002), name
        assert len(frames) == 10 and frames[0]["position_ns"] == 0
        assert (numpy.diff([bag["position_ns"] for bag in bags[name]]) >= 0).all(), "not sent in the order of play"


def test_a_loop_has_no_gap_and_a_late_reader_gets_the_audio(desk):
    ffmpeg("-f lavfi -i sine=d=0.11", desk.folder / "short.wav")
    ffmpeg(CLAP, desk.folder / "clap.mp4")
    wiring = """
        source = b.add(FileSource, config={"path": "../short.wav", "loop": True})
        b.connect(source.output("audio"), b.add(Ear).input("audio"))
        b.add(FileSource, name="film", config={"path": "../clap.mp4", "loop": True})
    """
    project = desk.launch("loop", wiring, NODES).project
    desk.wait_flowing("loop", "ear", 12)
    (tapped,) = desk.ask("tap", "loop/film/audio", "--attach", "--decode", "--count", 1, "--window", 20)["bags"]
    assert tapped["bag"]["sample_rate"] == 48000
    desk.call("stop", "loop")

    bags = heard(project)["filesource"]
    assert gaps_in(bags, 1000) == [] and [bag["position_ns"] for bag in bags].count(0) >= 4
    assert all(bag["arrival_ns"] >= start_of(bag) for bag in bags)


def test_frames_are_decoded_only_for_a_reader_and_still_set_the_length_of_a_loop(desk):
    ffmpeg(TONE, "-f lavfi -i testsrc=s=32x32:r=50:d=1.2 -bf 3 -g 10", desk.folder / "film.mp4")
    ffmpeg("-i", desk.folder / "film.mp4", "-c copy -bsf:v noise=amount=gt(n\\,40)", desk.folder / "spoilt.mp4")
    wiring = """
        ear = b.add(Ear)
        for name, path in ("film", "film"), ("heard", "spoilt"), ("seen", "spoilt"):
            source = b.add(FileSource, name=name, config={"path": f"../{path}.mp4", "loop": True})
            b.connect(source.output("audio"), ear.input("audio"))
        b.connect(source.output("video"), b.add(Drain).input("inp"))
    """
    project = desk.launch("skim", wiring, NODES).project
    desk.wait_flowing("skim", "ear", 3 * 50)
    tapped = desk.ask("tap", "skim/film/video", "--attach", "--decode", "--count", 5, "--window", 20)["bags"]
    assert len(tapped) == 5 and all(bag["bag"]["position_ns"] % (SECOND // 50) == 0 for bag in tapped)
    wait_for(lambda: desk.nodes("skim")["seen"]["metrics"]["lost_at_source"], "the spoilt frames")
    wait_for(
        lambda: desk.nodes("skim")["heard"]["metrics"]["sent_bags_by_output_port"]["audio"] > 50, "the second pass"
    )
    assert [desk.nodes("skim")[name]["metrics"]["lost_at_source"] for name in ("film", "heard")] == [0, 0]
    desk.call("stop", "skim")

    starts = [start_of(bag) for bag in heard(project)["heard"] if bag["position_ns"] == 0]
    assert set(numpy.diff(starts)) == {1_200_000_000}


def test_damaged_audio_gives_what_can_be_read_and_says_so(desk):
    names = "cut.flac", "cut.wav", "cut.m4a", "hole.m4a"
    for name in names:
        path = desk.folder / name
        ffmpeg("-f lavfi -i anoisesrc=d=3:seed=1", "-movflags faststart" * ("m4a" in name), path)
        data = bytearray(path.read_bytes())
        data[len(data) // 2 : len(data) // 2 + 2000] = b"\xff" * 2000
        path.write_bytes(data)
        if "cut" in name:
            os.truncate(path, len(data) // 2 - 101)
    bags, warnings = play(desk, names)

    for name in names:
        assert len(samples_of(*bags[name])) > 48000
        assert any(f"{name} is damaged or truncated" in warning for warning in warnings), (name, warnings)
    assert gaps_in(bags["hole.m4a"]) and min(gaps_in(bags["hole.m4a"])) > 0.02


def test_a_port_that_the_file_cannot_feed_is_refused_or_warned_of(desk):
    ffmpeg(VIDEO, desk.folder / "silent.mp4")
    ffmpeg(TONE, desk.folder / "tone.wav")
    for name, port, words in ("silent.mp4", "audio", "it has no sound"), ("tone.wav", "video", "link only `audio`"):
        wiring = (
            f'b.connect(b.add(FileSource, config={{"path": "../{name}"}}).output("{port}"), b.add(Drain).input("inp"))'
        )
        (line,) = desk.refusal("run", cwd=desk.write_project("wrong", wiring)).splitlines()
        assert f"cannot play ../{name}: " in line and words in line

    bags, warnings = play(desk, ["silent.mp4"], ("video", "audio"))
    assert len(bags["silent.mp4"]) == 10
    assert warnings == ["`audio` is linked, but nothing of ../silent.mp4 will come from it: it has no sound"]
