"""Mp4Sink for ever: segments, and the deletion of old files."""

import hashlib
import os
import shutil
import signal
import time

import pytest
from test_mp4_sink import (
    FRAME,
    NODES,
    START,
    in_time,
    media,  # noqa: F401
    numbers_in_each,
    record_all,
    restamped,
    sound_bags,
    steps,
    tracks_of,
    wiring_for,
)

from support.desk import wait_for
from support.footage import ffmpeg

DAY = 86400


@pytest.fixture(scope="module")
def taped(tmp_path_factory, media):  # noqa: F811
    sound = sound_bags(media, 6)
    scripts = {
        "both": in_time(video=media.reordered, sound=sound),
        "ahead": steps("sound", sound[:1]) + steps("video", media.plain) + steps("sound", sound[1:]),
        "early": in_time(
            video=media.plain, sound=[bag | {"decode_timestamp_ns": bag["timestamp_ns"] - 3 * FRAME} for bag in sound]
        ),
        "blinded": in_time(video=media.plain[:5], sound=sound_bags(media, 16)),
        "jitter": steps("video", restamped(media.plain, lambda n: START + n * (FRAME - 10**5))),
        "voice": steps("sound", sound),
        "two": in_time(video=media.plain, sound=restamped(media.wide, lambda n: START + (n + 3) * FRAME)),
    }
    return record_all(tmp_path_factory, scripts, {name: {"segment_seconds": 2} for name in scripts})


@pytest.mark.parametrize("name", ["both", "ahead", "early", "jitter"])
def test_no_frame_is_lost_or_repeated_between_segments(taped, name):
    case = getattr(taped, name)
    assert numbers_in_each(case.files) == [[*range(first, first + 20)] for first in (0, 20, 40)]
    assert (case.lost, case.said) == (0, "")


@pytest.mark.parametrize("name", ["both", "ahead", "early", "voice"])
def test_nor_is_any_audio(taped, media, name):  # noqa: F811
    files = getattr(taped, name).files
    assert len(files) == 3
    assert b"".join(ffmpeg("-ignore_editlist 1 -i", file, "-map 0:a -c copy -f data -") for file in files) == b"".join(
        bag["bitstream"] for bag in sound_bags(media, 6)
    )


def test_each_video_track_changes_file_at_a_sync_point_of_its_own(taped):
    counts = [[len(track.times) for track in tracks_of(file)] for file in taped.two.files]
    assert [sum(column) for column in zip(*counts, strict=True)] == [60, 60] and len(counts) == 3
    assert taped.two.lost == 0


def test_segments_go_on_when_the_video_has_stopped(taped):
    counts = [len(tracks_of(file)[-1].times) for file in taped.blinded.files]
    assert sum(counts) == 800 and counts[1] == 100 and taped.blinded.lost == 0


def record(desk, media, config, name="tape", stream="tapes"):  # noqa: F811
    """Six files of a second each, as the sink `name`. Returns the project."""
    config = {"path": "clips [1]/%Y/%m/a.mp4", "segment_seconds": 1} | config
    project = desk.write_project(
        "tapes", wiring_for(desk.folder, {name: steps("video", media.plain)}, {name: config}), NODES
    )
    desk.call("run", "--name", stream, cwd=project)
    return project


def clips_in(project):
    return sorted(project.rglob("*.mp4"), key=lambda path: (path.stat().st_mtime_ns, path))


def age(paths, days):
    for index, path in enumerate(paths):
        os.utime(path, (time.time() - days * DAY + index,) * 2)


def test_only_its_own_old_files_go_also_after_a_restart(desk, media):  # noqa: F811
    project = record(desk, media, {})
    first = clips_in(project)
    others = [path for path in clips_in(record(desk, media, {}, name="other")) if path not in first]
    others += [path for path in clips_in(record(desk, media, {}, stream="twin")) if path not in first + others]
    folder = first[0].parent
    kept = folder.parent / "kept"
    kept.mkdir()
    copied, renamed, linked = shutil.copy(first[0], kept / first[0].name), folder / "best.mp4", folder / "link.mp4"
    first[1].rename(renamed)
    first[2].write_bytes(others[0].read_bytes())
    linked.symlink_to(renamed)
    strangers = [*others, copied, renamed, first[2]]
    first[4].chmod(0o444)
    strangers.append(first[4])
    age([*strangers, first[0], first[3]], days=3)
    expired = {path: path.stat().st_mtime for path in (first[0], first[3])}

    record(desk, media, {"keep_seconds": 2 * DAY})
    assert all(path.exists() for path in (*strangers, linked, first[5]))
    assert not [path for path, modified in expired.items() if path.exists() and path.stat().st_mtime == modified]
    assert len(clips_in(project)) == len(strangers) + 2 + 6


def test_keep_bytes_deletes_the_oldest_and_never_the_last(desk, media):  # noqa: F811
    old = clips_in(record(desk, media, {"path": "old/%Y/a.mp4"}))
    age(old, days=1)
    limit = sum(path.stat().st_size for path in old[2:])
    project = record(desk, media, {"path": "old/%Y/a.mp4", "keep_bytes": limit})
    assert numbers_in_each(clips_in(project)) == [[*range(first, first + 10)] for first in (20, 30, 40, 50)]
    assert numbers_in_each(clips_in(record(desk, media, {"path": "old/%Y/a.mp4", "keep_bytes": 1}))) == [
        [*range(50, 60)]
    ]


def test_files_expire_with_nothing_recording_after_a_kill_and_their_folders_go(desk, media):  # noqa: F811
    script = [*steps("video", media.plain[:15]), ("stay", None)]
    config = {"path": "clips/%Y/%j/a.mp4", "keep_seconds": 1}
    run = desk.launch("tapes", wiring_for(desk.folder, {"tape": script}, {"tape": config}), NODES)
    (clip,) = wait_for(lambda: [path for path in run.project.rglob("*.mp4") if path.stat().st_size], "the file")
    # Version 1 of the mark, which later releases have to know.
    identity = f"\ntapes/tape\n%Y/%j/a.mp4\n{clip.relative_to(run.project / 'clips')}"
    assert f"tatolab-clip-1-{hashlib.md5(identity.encode()).hexdigest()}".encode() in clip.read_bytes()
    os.kill(desk.nodes("tapes")["tape"]["pid"], signal.SIGKILL)
    desk.wait_logged("tapes", "which is past keep_seconds")
    wait_for(lambda: not list((run.project / "clips").iterdir()), "the folders to go")
