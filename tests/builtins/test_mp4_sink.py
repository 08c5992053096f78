"""Mp4Sink, judged by ffprobe and ffmpeg. A Python node sends it scripts of packets, with any stamps."""

import json
import os
import pickle
import re
import resource
import shutil
import signal
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy
import pytest

from support.desk import Desk, wait_for
from support.footage import encode, ffmpeg, numbered, run_tool

MS, SECOND = 10**6, 10**9
HOUR = 3600 * SECOND
START = 7 * SECOND
FRAME, PACKET = 100 * MS, 20 * MS
PRE_SKIP = 312
SILENCE = b"\xf8\xff\xfe"
H264 = "-c:v libx264 -pix_fmt yuv420p -crf 8 -x264-params keyint=10:scenecut=0:b-adapt=0:bframes="
H265 = "-c:v libx265 -pix_fmt yuv420p -x265-params log-level=none:keyint=10:scenecut=0:b-adapt=0:bframes=3:open-gop=1"

NODES = """
import glob, pickle

@node(execution="manual")
class Sender:
    def __init__(self, config): ...

    @node.output()
    def video(self): ...
    @node.output()
    def sound(self): ...
    @node.output()
    def record(self): ...

    def start(self, ctx):
        with open(ctx.config["script"], "rb") as file:
            script = pickle.load(file)
        for step, value in script:
            if step == "stay":
                return log.info("all sent")
            while step == "await" and not any(map(os.path.getsize, glob.glob(value))):
                time.sleep(0.02)
            if step != "await":
                ctx.outputs.write(step, value, value.get("timestamp_ns"))
        ctx.finish()

@node
class Lister:
    @node.input(delivery_profile="lossless")
    def clips(self): ...

    def process(self, ctx):
        for clip in ctx.inputs.read_all("clips"):
            log.info("clip", **clip)
"""


def ffprobe(path, options):
    done = run_tool("ffprobe", "-v", "error", "-of", "json", *options.split(), path)
    assert (done.returncode, done.stderr) == (0, b"")
    return json.loads(done.stdout)


def tracks_of(path):
    """Each track as ffprobe describes it, with its packets' `times` in order of showing."""
    found = ffprobe(path, "-show_streams -show_entries packet=stream_index,pts_time")
    for track in found["streams"]:
        track["times"] = sorted(float(p["pts_time"]) for p in found["packets"] if p["stream_index"] == track["index"])
    return [SimpleNamespace(**track) for track in found["streams"]]


def numbers_in_each(paths):
    """The number of each picture, which has to decode without complaint. One run of ffmpeg, as it is slow to start."""
    with TemporaryDirectory() as folder:
        results, inputs, outputs = [Path(folder, str(index)) for index in range(len(paths))], [], []
        for index, path in enumerate(paths):
            inputs += "-err_detect explode -threads 1 -i", path
            outputs += f"-map {index}:v:0 -s 2x2 -f rawvideo -pix_fmt gray", results[index]
        ffmpeg("-xerror -vsync passthrough", *inputs, *outputs)
        return [[round((level - 10) / 4) for level in result.read_bytes()[::4]] for result in results]


def numbers_in(path):
    return numbers_in_each([path])[0]


def beeps_in(path):
    """When each beep starts, for a player that plays the samples end to end."""
    samples = numpy.frombuffer(
        ffmpeg("-c:a libopus -i", path, "-vn -af aresample=8000:filter_size=4 -f s16le -"), "<i2"
    )
    loud = numpy.flatnonzero((samples > 8000) | (samples < -8000))
    return loud[numpy.diff(loud, prepend=-8000) > 4000] / 8000


def beeps_by_count(path, media):
    """As `beeps_in`, but by counting packets of 20 ms, since decoding many minutes is slow."""
    track = ffmpeg("-i", path, "-map 0:a -c copy -f data -")
    packets = re.findall(b"|".join(map(re.escape, sorted({*media.opus, SILENCE}, key=len, reverse=True))), track)
    assert b"".join(packets) == track
    return [index / 50 for index, packet in enumerate(packets) if packet == media.opus[25]]


def packets_of(path):
    """A list for each track."""
    tracks = defaultdict(list)
    for packet in ffprobe(path, "-show_packets -show_data")["packets"]:
        packet["data"] = bytes.fromhex("".join(line[10:50] for line in packet["data"].split("\n")))
        tracks[packet["stream_index"]].append(packet)
    return tracks


def video_bags(packets, codec, width, height):
    bags = []
    for index, packet in enumerate(packets):
        shown, decoded = (START + (packet[key] - packets[0]["pts"]) * SECOND // 90000 for key in ("pts", "dts"))
        bag = {"bitstream": packet["data"], "codec": codec, "is_sync_point": "K" in packet["flags"]}
        bag.update(width=width, height=height, group_index=index // 10, sequence_index=index, timestamp_ns=shown)
        bags.append(bag | ({"decode_timestamp_ns": decoded} if decoded != shown else {}))
    return bags


@pytest.fixture(scope="module")
def media(tmp_path_factory):
    """Six seconds of numbered pictures, ten a second, with a sync point each second. And a second of Opus."""
    folder = tmp_path_factory.mktemp("media")
    kinds = {
        "plain": ("h264", 64, 48, f"{H264}0"),
        "wide": ("h264", 96, 32, f"{H264}0"),
        "h265_pps": ("h265", 64, 48, f"{H265}:cbqpoffs=3"),
        "baseline": ("h264", 64, 48, f"-profile:v baseline {H264}0"),
        "reordered": ("h264", 64, 48, f"{H264}3"),
        "h265": ("h265", 64, 48, H265),
    }
    # Each run of ffmpeg or ffprobe costs more than the work, so these are the tracks of one file.
    options = " ".join(
        re.sub(r"(?<!\S)(-[\w-]+)(:v)?", rf"\1:v:{index}", f"-s {width}x{height} {coding}") + " -map 0"
        for index, (_, width, height, coding) in enumerate(kinds.values())
    )
    tracks = packets_of(encode(folder / "all.ts", numbered(60, 64, 48), options, rate=10))
    videos = {name: video_bags(tracks[index], *kind[:3]) for index, (name, kind) in enumerate(kinds.items())}
    beep = r"aevalsrc=0.8*sin(6283*t)*between(t\,0.5\,0.6):s=48000:d=1"
    ffmpeg(f"-f lavfi -i {beep} -c:a libopus -b:a 32k", folder / "beep.opus")
    return SimpleNamespace(**videos, opus=[packet["data"] for packet in packets_of(folder / "beep.opus")[0]][:50])


def sound_bags(media, seconds, start=START, step=PACKET, beeping=lambda second: True):
    """Opus that beeps in the middle of each second. As from an encoder, its priming comes before `start`."""
    common = {"codec": "opus", "is_sync_point": True, "sample_rate": 48000, "channels": 1, "sample_count": 960}
    return [
        dict(common, bitstream=media.opus[n % 50 if beeping(n // 50) else 0], group_index=n, sequence_index=n)
        | {"pre_skip": PRE_SKIP, "timestamp_ns": start + n * step - PRE_SKIP * SECOND // 48000}
        for n in range(round(seconds * 50))
    ]


def restamped(bags, stamp_of):
    return [dict(bag, timestamp_ns=stamp_of(n), sequence_index=n) for n, bag in enumerate(bags)]


def event(on, seconds):
    return {"on": on, "timestamp_ns": START + round(seconds * 1000) * MS}


def steps(port, bags):
    return [(port, bag) for bag in bags]


def in_time(**ports):
    merged = [step for port, bags in ports.items() for step in steps(port, bags)]
    return sorted(merged, key=lambda step: step[1].get("decode_timestamp_ns", step[1]["timestamp_ns"]))


def wiring_for(folder, scripts, configs):
    """For each script a Sender, and a sink of the script's name that records to a folder of that name."""
    lines = ["lister = b.add(Lister)"]
    for name, script in scripts.items():
        (folder / name).write_bytes(pickle.dumps(script))
        config = {"path": f"{name}/out.mp4"} | configs.get(name, {})
        lines.append(f"sender = b.add(Sender, name='{name}-sender', config={{'script': {str(folder / name)!r}}})")
        lines.append(f"sink = b.add(Mp4Sink, name='{name}', config={config!r})")
        lines.append("b.connect(sink.output('clips'), lister.input('clips'))")
        for port in {step for step, _ in script} & {"video", "sound", "record"}:
            target = "record" if port == "record" else "tracks"
            lines.append(f"b.connect(sender.output('{port}'), sink.input('{target}'), delivery_profile='lossless')")
    return "\n".join(lines)


def scripts_of(media):
    plain, sound = media.plain, sound_bags(media, 6)
    jumps = {20: -60 * SECOND, 40: 10**6 * SECOND}
    rings = [event(True, 2.5), event(True, 2.7), event(False, 3.2), event(True, 3.2), event(False, 4.5)]

    def away(n):
        """Any longer would be a jump, since no time passes. Five pictures come before the next sync point."""
        return n * FRAME if n < 15 else HOUR + max((n - 5) * FRAME, 14 * FRAME + n * MS)

    return {
        "both": in_time(video=media.reordered, sound=sound),
        "h265": steps("video", media.h265[4:]),
        "pps": steps(
            "video",
            restamped(
                [dict(bags[0], decode_timestamp_ns=2**60) for bags in (media.h265, media.h265_pps)] * 3,
                lambda n: START + n * FRAME,
            ),
        ),
        "gaps": in_time(video=plain[:13] + plain[15:], sound=sound[:100] + sound[150:]),
        "changes": in_time(
            video=plain[:20] + media.wide[20:40] + media.plain[40:50] + media.baseline[50:], sound=sound
        ),
        "jumps": steps(
            "video",
            restamped(plain, lambda n: START + (n - (n == 5)) * FRAME + sum(j for at, j in jumps.items() if n >= at)),
        ),
        "paused": steps("video", restamped(plain, lambda n: START + n * FRAME + (n >= 25) * 30 * SECOND)),
        "away": in_time(
            video=restamped(plain[:15] + plain[5:30], lambda n: START + away(n)),
            sound=restamped(sound[:175], lambda n: START + n * PACKET + (n >= 75) * HOUR),
        ),
        "hushed": steps("sound", restamped(sound[:100], lambda n: START + n * PACKET + (n >= 50) * HOUR)),
        "outage": in_time(
            video=restamped(plain[:20], lambda n: START + n * FRAME + (n >= 10) * 80 * SECOND),
            sound=restamped(sound[:100], lambda n: START + n * PACKET + (n >= 50) * 80 * SECOND),
        ),
        "offset": in_time(video=plain, sound=sound_bags(media, 2, start=START + 2 * SECOND)),
        "late": [*steps("video", plain[:30]), ("await", "late/*"), *in_time(video=plain[30:], sound=sound[150:])],
        "wrong": [
            ("sound", {"samples": b"\0\0", "sample_rate": 48000}),
            ("video", dict(plain[1], is_sync_point=True)),
            *steps("video", plain),
        ],
        "events": in_time(video=plain, sound=sound, record=rings),
        "early": steps("record", rings) + in_time(video=plain, sound=sound),
        "button": [*steps("video", restamped(plain, lambda n: -(10**15) + n * FRAME)), ("record", {"on": True})],
        "epoch": [("record", {"on": True, "timestamp_ns": 18 * 10**17}), *in_time(video=plain, record=rings[2:3])],
        "two": in_time(video=plain, sound=media.h265),
        "empty": [("video", plain[1]), *steps("record", [{"off": True}, *rings[:3]])],
    }


def record_all(tmp_path_factory, scripts, configs):
    desk = Desk(tmp_path_factory.mktemp("desk").resolve())
    try:
        desk.start_runtime()
        wiring = wiring_for(tmp_path_factory.mktemp("scripts"), scripts, configs)
        project = desk.launch("tapes", wiring, NODES, command="dev", settle=False).project
        wait_for(lambda: set(desk.states("tapes").values()) == {"Stopped"}, "the end of every script", 90)
        nodes, records = desk.nodes("tapes"), desk.records("tapes")
    finally:
        desk.close()
    assert {name for name, node in nodes.items() if node["restarts"]} == set()
    cases = {}
    for name in scripts:
        clips = [r["attrs"] for r in records if r["message"] == "clip" and f"/tapes/{name}/" in r["attrs"]["path"]]
        files = [Path(clip["path"]) for clip in clips]
        assert set(files) == {path for path in project.glob(f"{name}/**/*") if path.is_file()}
        said = [r["message"] for r in records if r.get("node") == name and r["level"] in ("warn", "error")]
        spans = [((clip["start_ns"] - START) / SECOND, (clip["end_ns"] - START) / SECOND) for clip in clips]
        lost = nodes[name]["metrics"]["lost_at_source"]
        cases[name] = SimpleNamespace(files=files, spans=spans, lost=lost, said="\n".join(said))
    return SimpleNamespace(**cases)


@pytest.fixture(scope="module")
def taped(tmp_path_factory, media):
    configs = {name: {"pre_roll_seconds": 1} for name in ("events", "early")}
    configs["button"] = {"pre_roll_seconds": 3600}
    configs["h265"] = {"path": "h265/%Y/100%%.%H.mp4"}
    taped = record_all(tmp_path_factory, scripts_of(media), configs)
    filmed = [case for case in vars(taped).values() if case is not taped.hushed]
    numbers = iter(numbers_in_each([file for case in filmed for file in case.files]))
    for case in filmed:
        case.numbers = [next(numbers) for _ in case.files]
    return taped


def test_b_frames_and_sound_keep_their_times(taped):
    (file,) = taped.both.files
    video, sound = tracks_of(file)
    assert (video.codec_tag_string, sound.codec_tag_string, sound.channels) == ("avc1", "Opus", 1)
    assert video.times == pytest.approx(numpy.arange(60) / 10)
    assert sound.times == pytest.approx(numpy.arange(300) / 50 - PRE_SKIP / 48000)
    assert [float(video.duration), float(sound.duration)] == pytest.approx([6, 6], abs=0.01)
    assert taped.both.numbers == [list(range(60))]
    assert beeps_in(file) == pytest.approx(numpy.arange(6) + 0.5, abs=0.002)
    assert (taped.both.spans, taped.both.lost, taped.both.said) == ([(0, 6)], 0, "")


def test_h265_joined_in_mid_group_starts_at_a_sync_point_and_is_tagged_for_apple(taped):
    (file,) = taped.h265.files
    assert tracks_of(file)[0].codec_tag_string == "hvc1"
    assert taped.h265.numbers == [list(range(10, 60))]
    assert taped.h265.lost == 6 and "while waiting for a sync point" in taped.h265.said


def test_h265_whose_pps_changes_goes_on_in_one_file_that_allows_it(taped):
    assert [tracks_of(file)[0].codec_tag_string for file in taped.pps.files] == ["hvc1", "hev1"]
    assert taped.pps.numbers == [[0], [0] * 5]


def test_the_path_takes_the_time_and_its_folders_are_made(taped):
    assert re.search(r"/h265/20\d\d/100%\.\d\d\.mp4$", str(taped.h265.files[0]))


def test_after_a_drop_video_waits_for_a_sync_point_and_sound_stays_in_place(taped):
    (file,) = taped.gaps.files
    kept = [*range(13), *range(20, 60)]
    assert taped.gaps.numbers == [kept]
    assert tracks_of(file)[0].times == pytest.approx(numpy.array(kept) / 10)
    assert beeps_in(file) == pytest.approx([0.5, 1.5, 3.5, 4.5, 5.5], abs=0.002)
    assert taped.gaps.lost == 5 and "skipped 5 frames of gaps-sender/video" in taped.gaps.said


def test_a_change_of_size_or_parameters_starts_a_file_and_loses_nothing(taped):
    files = taped.changes.files
    assert [file.name for file in files] == ["out.mp4", "out-2.mp4", "out-3.mp4", "out-4.mp4"]
    videos, sounds = zip(*map(tracks_of, files), strict=True)
    assert [(v.width, v.profile == "High") for v in videos] == [(64, True), (96, True), (64, True), (64, False)]
    assert [number for numbers in taped.changes.numbers for number in numbers] == list(range(60))
    assert (sum(len(sound.times) for sound in sounds), taped.changes.lost) == (300, 0)


def test_stamps_that_repeat_or_jump_lose_no_picture_and_add_no_time(taped):
    (file,) = taped.jumps.files
    assert taped.jumps.numbers == [list(range(60))]
    assert tracks_of(file)[0].times == pytest.approx([0.401 if n == 5 else n / 10 for n in range(60)])
    assert "jumped by -60.0 s" in taped.jumps.said


def test_a_pause_and_a_track_that_starts_later_keep_their_place(taped):
    assert tracks_of(*taped.paused.files)[0].times == pytest.approx([n / 10 + 30 * (n >= 25) for n in range(60)])
    video, sound = tracks_of(*taped.offset.files)
    assert (video.times[0], sound.times[0]) == pytest.approx((0, 2), abs=0.01)


def test_sound_stays_in_place_after_a_long_outage(taped, media):
    assert beeps_by_count(*taped.outage.files, media) == pytest.approx([0.5, 81.5], abs=0.02)


def test_a_track_that_comes_back_after_an_hour_starts_a_file(taped):
    assert (taped.away.numbers, taped.away.lost) == ([list(range(15)), list(range(10, 30))], 5)
    assert numpy.ravel(taped.away.spans) == pytest.approx([0, 1.5, 3601.5, 3603.5], abs=0.02)
    assert [end - start for start, end in taped.hushed.spans] == pytest.approx([1, 1], abs=0.01)


def test_a_silent_link_is_not_waited_for_and_joins_in_a_new_file(taped):
    first, second = taped.late.files
    assert "with 1 of 2 tracks" in taped.late.said
    assert [len(tracks_of(first)), len(tracks_of(second)[1].times)] == [1, 150]
    assert set().union(*taped.late.numbers) == set(range(60))
    assert taped.late.lost == 0


def test_bags_that_are_not_encoded_are_explained_and_the_other_track_is_recorded(taped):
    assert re.search("wrong-sender/sound is not encoded.*Link an encoder", taped.wrong.said)
    assert "sync point without parameter sets" in taped.wrong.said
    assert taped.wrong.numbers == [list(range(60))]


@pytest.mark.parametrize("name", ["events", "early"])
def test_back_to_back_events_each_get_their_pre_roll_whenever_they_arrive(taped, name):
    case = getattr(taped, name)
    assert [start for start, _ in case.spans] == [1, 2]
    assert [end for _, end in case.spans] == pytest.approx([3.2, 4.5], abs=0.02)
    assert case.numbers == [list(range(10, 32)), list(range(20, 45))]
    assert beeps_in(case.files[1]) == pytest.approx([0.5, 1.5, 2.5], abs=0.01)
    assert (case.lost, case.said) == (0, "")


def test_an_event_by_another_clock_than_the_tracks_happens_when_it_arrives(taped):
    assert taped.button.numbers == [list(range(60))]
    assert taped.epoch.numbers == [list(range(32))]


def test_each_link_is_a_track_named_after_its_source(taped):
    found = [(track.tags["handler_name"], track.codec_name, len(track.times)) for track in tracks_of(*taped.two.files)]
    assert found == [("two-sender/sound", "hevc", 60), ("two-sender/video", "h264", 60)]


def test_an_event_with_nothing_to_record_says_so_and_leaves_no_file(taped):
    assert taped.empty.files == []
    assert "an event has no clip" in taped.empty.said and "has no `on`" in taped.empty.said


def test_a_sound_clock_that_is_off_stays_within_a_frame(tmp_path_factory, media):
    scripts, runs = {}, {"fast": (1200, 1.001), "slow": (120, 0.99)}
    for name, (seconds, speed) in runs.items():
        sound = sound_bags(media, seconds, step=round(PACKET / speed), beeping=lambda second: second % 37 == 36)
        video = restamped(media.plain[:1] * round(seconds / speed), lambda n: START + n * SECOND)
        scripts[name] = in_time(video=video, sound=sound)
    taped = record_all(tmp_path_factory, scripts, {})
    for name, (seconds, speed) in runs.items():
        beeps = beeps_by_count(*getattr(taped, name).files, media)
        assert beeps == pytest.approx(numpy.arange(36.5, seconds, 37) / speed, abs=0.02)
    assert beeps_in(*taped.slow.files) == pytest.approx(beeps_by_count(*taped.slow.files, media), abs=0.002)
    assert (taped.fast.lost, taped.slow.lost) == (60, 0)


def test_a_kill_keeps_all_that_a_quiet_source_sent_and_overwrites_nothing(desk, tmp_path_factory, media):
    """The pictures come after the last sync point, so only time can have ended their fragment."""
    filler = b"\x0c" + b"\xff" * 20 + b"\x80"
    marked = dict(media.plain[16], bitstream=media.plain[16]["bitstream"] + b"\0\0\1" + filler)
    script = [
        *steps("video", [*media.plain[:16], marked]),
        ("await", "go"),
        *steps("video", media.plain[17:]),
        ("stay", None),
    ]
    project = desk.launch(
        "tape", wiring_for(tmp_path_factory.mktemp("scripts"), {"sink": script}, {}), NODES, settle=False
    ).project
    file = project / "sink/out.mp4"
    wait_for(lambda: file.exists() and file.read_bytes().endswith(filler), "the last picture")
    os.kill(desk.nodes("tape")["sink"]["pid"], signal.SIGKILL)
    wait_for(lambda: (sink := desk.nodes("tape")["sink"])["restarts"] and sink["state"] == "Running", "the restart")
    (project / "go").write_text("go")
    desk.wait_logged("tape", "all sent")
    desk.call("stop", "tape")
    assert numbers_in(file) == list(range(17))
    assert numbers_in(project / "sink/out-2.mp4") == list(range(20, 60))


def test_a_deleted_folder_is_reported_and_only_real_files_are_announced(desk, tmp_path_factory, media):
    script = [*steps("video", media.plain[:25]), ("await", "go"), *steps("video", media.plain[25:])]
    wiring = wiring_for(tmp_path_factory.mktemp("scripts"), {"sink": script}, {})
    run = desk.launch("tape", wiring, NODES, settle=False)
    wait_for((run.project / "sink/out.mp4").exists, "the file")
    shutil.rmtree(run.project / "sink")
    (run.project / "go").write_text("go")
    run.wait(30)
    assert "was deleted while it was being written" in run.transcript.read_text()
    (file,) = run.project.glob("sink/*")
    assert numbers_in(file)[-10:] == list(range(50, 60))
    assert run.transcript.read_text().count("lister: clip") == 1


def test_a_full_disk_is_an_error_and_what_was_written_plays(desk, tmp_path_factory, media):
    script = [("await", "go"), *steps("video", media.plain), ("stay", None)]
    wiring = wiring_for(tmp_path_factory.mktemp("scripts"), {"some": script, "none": script}, {})
    project = desk.launch("tape", wiring, NODES, settle=False).project
    for name, size in ("some", 3000), ("none", 100):
        wait_for(lambda name=name: desk.states("tape")[name] == "Running", "the start")
        resource.prlimit(desk.nodes("tape")[name]["pid"], resource.RLIMIT_FSIZE, (size, size))
    (project / "go").write_text("go")
    error = desk.wait_logged("tape", "some/out.mp4: File too large")["message"]
    assert "still plays" in error and "The disk is full" in error
    assert "Nothing could be recorded" in desk.wait_logged("tape", "none/out.mp4: File too large")["message"]
    desk.wait_metric("tape", "some", "lost_at_source", lambda lost: lost >= 10)
    desk.call("stop", "tape")
    kept = numbers_in(project / "some/out.mp4")
    assert 10 <= len(kept) < 60 and kept == list(range(len(kept)))
    assert all(map(numbers_in, project.glob("none/*")))


def test_a_pre_roll_past_the_memory_limit_is_shortened_and_says_so(desk, tmp_path_factory, media):
    filler = b"\0\0\1\x0c" + b"\xff" * (4 << 20) + b"\x80"
    heavy = [media.plain[0], *[dict(media.plain[1], bitstream=filler)] * 66]
    bags = restamped(heavy + media.plain, lambda n: START + n * FRAME)
    script = [*steps("video", bags), ("record", event(True, 12))]
    wiring = wiring_for(tmp_path_factory.mktemp("scripts"), {"sink": script}, {"sink": {"pre_roll_seconds": 3600}})
    done = desk.run_to_end("tape", wiring.replace("'lossless'", "'lossless', capacity=2"), NODES)
    assert "does not fit in 256 MiB" in done.stdout
    assert numbers_in(done.project / "sink/out.mp4") == list(range(60))


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("/proc/out.mp4", "no file can be made in /proc"),
        ("stream.py/%H/a.mp4", "Not a directory"),
        (".", "a folder"),
        ("out.mkv", "End its name in .mp4"),
    ],
)
def test_a_path_that_cannot_be_written_refuses_the_load(desk, path, words):
    project = desk.write_project("tape", f"b.add(Mp4Sink, config={{'path': {path!r}}})")
    assert words in desk.refusal("run", cwd=project)


def test_a_sink_that_has_finished_no_file_is_not_called_silent(desk):
    """A node that starts later and sends nothing shows when the sink has been quiet for long enough."""
    wiring = """
        camera = b.add(TestPatternSource, config={"width": 64, "height": 64, "fps": 10})
        encoder, sink = b.add(H264Encoder, config={"encoder": "software"}), b.add(Mp4Sink, config={"path": "out.mp4"})
        b.connect(camera.output("video"), encoder.input("video"))
        b.connect(encoder.output("encoded_video"), sink.input("tracks"))
        b.connect(sink.output("clips"), b.add(Drain).input("inp"))
    """
    wait_for((desk.launch("tape", wiring).project / "out.mp4").exists, "the file")
    wiring = """
        gate = b.add(Gate)
        b.connect(b.add(Ticker).output("out"), gate.input("inp"), delivery_profile="newest")
        b.connect(gate.output("out"), b.add(Drain).input("inp"))
    """
    gate = """
        @node
        class Gate(Forward):
            def process(self, ctx):
                ctx.inputs.read("inp")
    """
    desk.launch("later", wiring, gate)

    def silent_nodes():
        findings = desk.ask("diagnose", "--json", status=None)["findings"]
        names = {finding["node"] for finding in findings if finding["code"] == "node_silent"}
        return "gate" in names and names

    assert wait_for(silent_nodes, "the note on the gate") == {"gate"}
