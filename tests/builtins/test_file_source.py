"""FileSource, on footage of many kinds. Each group of files is played by one stream, and then judged."""

import os
import struct
from itertools import pairwise
from types import SimpleNamespace

import numpy
import pytest

from support.desk import Desk, wait_for
from support.footage import KEEPER, encode, encode_yuv, ffmpeg, kept_frames, number_of, numbered

MS = 10**6
BT601, BT709, BT2020 = (0.299, 0.114), (0.2126, 0.0722), (0.2627, 0.0593)
H264 = "-c:v libx264 -pix_fmt yuv420p -crf 8 -x264-params bframes=3:b-adapt=0:scenecut=0"
EXACT_RGB = "-c:v libx264rgb -qp 0"
ODD_420 = "-vf format=yuv444p -pix_fmt yuv420p -c:v ffv1"  # straight from RGB, ffmpeg spoils an odd last column

COLORS = numpy.array([(200, 30, 40), (30, 180, 60), (40, 50, 220), (240, 220, 20), (255, 255, 255), (0, 0, 0)])
RAMP = numpy.broadcast_to(numpy.arange(256)[None, :, None], (16, 256, 3))
NOISE = numpy.random.default_rng(1).integers(0, 256, (37, 50, 4))


def patches(width=96, height=32):
    return numpy.broadcast_to(COLORS[numpy.arange(width) * len(COLORS) // width], (height, width, 3))


def patch_error(frame):
    middles = ((numpy.arange(len(COLORS)) + 0.5) * frame.width / len(COLORS)).astype(int)
    return numpy.abs(frame.pixels[:, middles, :3] - COLORS).max()


def play(tmp_path_factory, make_files):
    """Plays each file that `make_files` puts in a folder, by a node named after the file's stem."""
    desk = Desk(tmp_path_factory.mktemp("desk").resolve())
    folder = tmp_path_factory.mktemp("footage")
    make_files(folder)
    paths = {path.stem: str(path) for path in sorted(folder.iterdir())}
    wiring = f"""
        keeper = b.add(Keeper)
        for name, path in {paths!r}.items():
            source = b.add(FileSource, name=name, config={{"path": path, "realtime": False}})
            b.connect(source.output("video"), keeper.input("video"))
    """
    try:
        project = desk.write_project("player", wiring, KEEPER)
        desk.start_runtime()
        child = desk.background("dev", cwd=project)
        wait_for(lambda: "player" in desk.streams() or "error: " in child.transcript.read_text(), "the load", 90)
        assert "player" in desk.streams(), child.transcript.read_text()
        wait_for(lambda: set(desk.states("player").values()) == {"Stopped"}, "the end of every file", 90)
        nodes, warnings = desk.nodes("player"), desk.records("player", "--level", "warn")
    finally:
        desk.close()
    assert {name: node["restarts"] for name, node in nodes.items() if node["restarts"]} == {}
    frames = kept_frames(project)
    return {
        name: SimpleNamespace(
            frames=frames[name],
            lost=nodes[name]["metrics"]["lost_at_source"],
            warnings=[record["message"] for record in warnings if record.get("node") == name],
        )
        for name in paths
    }


def undamaged_frames(played):
    """The frames of a file that has nothing wrong with it."""
    assert (played.lost, played.warnings) == (0, [])
    return played.frames


# Images

MATRICES = {
    "bt601": (BT601, (1280, 32), "-colorspace smpte170m", 8),
    "bt709": (BT709, (96, 32), "-colorspace bt709", 8),
    "bt2020": (BT2020, (96, 32), "-colorspace bt2020nc -color_primaries bt2020 -color_trc bt2020-10", 10),
    "untagged-sd": (BT601, (720, 576), "", 8),
    "untagged-hd": (BT709, (1280, 720), "", 8),
}
RAMPS = {
    "ramp-limited": ("-c:v ffv1", 8, False),
    "ramp-full": ("-c:v ffv1", 8, True),
    "ramp-full-h264": ("-c:v libx264 -qp 0", 8, True),
    "ramp-limited-10": ("-c:v ffv1", 10, False),
    "ramp-full-10": ("-c:v ffv1", 10, True),
    "ramp-limited-grey": ("-vf extractplanes=y -c:v ffv1", 8, False),
    "ramp-full-grey": ("-vf extractplanes=y -c:v ffv1", 8, True),
}
LAYOUTS = {
    "odd.mkv": ((641, 481), ODD_420),
    "ten-bit.mp4": ((96, 32), "-c:v libx264 -pix_fmt yuv420p10le -qp 0"),
    "webcam.avi": ((96, 32), "-c:v mjpeg -pix_fmt yuvj422p -q:v 1"),
    "packed.nut": ((96, 32), "-c:v rawvideo -pix_fmt yuyv422"),
    "bottom-up.avi": ((97, 33), "-c:v rawvideo -pix_fmt bgr24"),
    "palette.gif": ((96, 32), "-vf split[a][b];[a]palettegen[p];[b][p]paletteuse"),
}
# The corner of a display matrix, and what it does to an image.
TURNS = {
    "right": ((0, 1, -1, 0), lambda image: numpy.rot90(image, -1)),
    "left": ((0, -1, 1, 0), numpy.rot90),
    "over": ((-1, 0, 0, -1), lambda image: numpy.rot90(image, 2)),
    "mirrored": ((-1, 0, 0, 1), numpy.fliplr),
    "flipped": ((1, 0, 0, -1), numpy.flipud),
    "transposed": ((0, 1, 1, 0), lambda image: image.swapaxes(0, 1)),
}
# Black, the signals for 26 nits (a grey card) and 203 nits (a white page), and the peak.
HDR = {"pq": ("smpte2084", [0, 0.38, 0.58, 1]), "hlg": ("arib-std-b67", [0, 0.38, 0.75, 1])}


def with_matrix(movie, a, b, c, d):
    start = movie.index(b"tkhd") + 44
    return movie[:start] + struct.pack(">5i", a << 16, b << 16, 0, c << 16, d << 16) + movie[start + 20 :]


def make_images(folder):
    for name, (weights, size, tags, bits) in MATRICES.items():
        encode_yuv(folder / f"{name}.mkv", patches(*size), weights, "-c:v ffv1", tags, bits=bits)
    for name, (options, bits, full) in RAMPS.items():
        encode_yuv(
            folder / f"{name}.mkv", RAMP, BT601, options, f"-color_range {'pc' if full else 'tv'}", bits=bits, full=full
        )
    for name, (size, options) in LAYOUTS.items():
        encode(folder / name, [patches(*size)], options)
    for name, (transfer, signals) in HDR.items():
        greys = numpy.broadcast_to(255 * numpy.repeat(signals, 8)[None, :, None], (8, 32, 3))
        tags = f"-colorspace bt2020nc -color_primaries bt2020 -color_trc {transfer}"
        encode_yuv(folder / f"{name}.mkv", greys, BT2020, "-c:v ffv1", tags, bits=10)

    movie = encode(folder / "upright.mp4", [NOISE[:, :, :3]], EXACT_RGB).read_bytes()
    for name, (matrix, _) in TURNS.items():
        (folder / f"{name}.mp4").write_bytes(with_matrix(movie, *matrix))
    movie = encode(folder / "anamorphic.mp4", [patches()], f"-vf setsar=4/3 {H264}").read_bytes()
    (folder / "anamorphic-turned.mp4").write_bytes(with_matrix(movie, *TURNS["right"][0]))
    encode(folder / "alpha.mov", [NOISE], "-c:v png")
    encode(folder / "dot.mkv", [[[COLORS[0]]]], ODD_420)


@pytest.fixture(scope="module")
def images(tmp_path_factory):
    played = play(tmp_path_factory, make_images)
    assert {name: len(undamaged_frames(file)) for name, file in played.items()} == dict.fromkeys(played, 1)
    return {name: file.frames[0] for name, file in played.items()}


@pytest.mark.parametrize("name", MATRICES)
def test_colours_come_back_under_each_matrix(images, name):
    assert patch_error(images[name]) <= 1


@pytest.mark.parametrize("name", RAMPS)
def test_either_range_gives_0_to_255(images, name):
    pixels = images[name].pixels
    assert numpy.abs(pixels[:, :, :3] - RAMP).max() <= 1
    assert (pixels[:, 0] == (0, 0, 0, 255)).all() and (pixels[:, -1] == 255).all()


@pytest.mark.parametrize("name", LAYOUTS)
def test_any_size_and_pixel_format(images, name):
    frame = images[name.split(".")[0]]
    assert (frame.width, frame.height) == LAYOUTS[name][0]
    assert patch_error(frame) <= 3
    assert numpy.abs(frame.pixels[:, [0, -1], :3] - COLORS[[0, -1]]).max() <= 3, "the rows' ends"
    assert (frame.pixels[:, :, 3] == 255).all()


def test_rgb_and_alpha_are_exact_and_one_pixel_is_enough(images):
    assert numpy.array_equal(images["alpha"].pixels, NOISE)
    assert numpy.array_equal(images["upright"].pixels[:, :, :3], NOISE[:, :, :3])
    assert images["dot"].pixels.shape == (1, 1, 4)
    assert numpy.abs(images["dot"].pixels[0, 0, :3] - COLORS[0]).max() <= 2


@pytest.mark.parametrize("name", TURNS)
def test_an_image_is_turned_as_its_file_says(images, name):
    assert numpy.array_equal(images[name].pixels[:, :, :3], TURNS[name][1](NOISE[:, :, :3]))


def test_pixels_are_made_square(images):
    wide = images["anamorphic"]
    assert (wide.width, wide.height) == (128, 32) and patch_error(wide) <= 4
    assert numpy.array_equal(images["anamorphic-turned"].pixels, numpy.rot90(wide.pixels, -1))


@pytest.mark.parametrize("name", HDR)
def test_hdr_is_shown_with_its_greys_in_place(images, name):
    greys = images[name].pixels[0, 4::8, :3].astype(int)
    assert numpy.abs(greys - numpy.array([0, 100, 225, 252])[:, None]).max() <= 3


def test_color_info_describes_the_frame(images):
    def info(primaries, transfer):
        return {"primaries": primaries, "transfer": transfer, "matrix": "identity", "range": "full"}

    assert images["untagged-hd"].color_info == info("bt709", "bt709")
    assert images["bt2020"].color_info == info("bt2020", "bt2020-10")
    assert images["alpha"].color_info == images["pq"].color_info == info("bt709", "iec61966-2-1")


# Time

STEADY = [40 * index for index in range(20)]
UNEVEN = [40 * index * index for index in range(20)]  # its last pause is 1.5 s
TIMINGS = {
    "reordered": STEADY,
    "unstamped": STEADY,
    "decode-stamps-only": STEADY,
    "late-start": STEADY,
    "jumping": STEADY,
    "repeated-stamps": STEADY,
    "longer-audio": STEADY,
    "with-cover": STEADY,
    "uneven": UNEVEN,
    "paused": STEADY[:10] + [60_000 + time for time in STEADY[10:]],
}


def make_timings(folder):
    clip = numbered(20)
    source = encode(folder / "reordered.mp4", clip, H264)
    ffmpeg("-i", source, "-c copy", folder / "unstamped.h264")
    encode(folder / "decode-stamps-only.avi", clip, H264)
    ffmpeg("-i", source, "-c copy -output_ts_offset 5000", folder / "late-start.mkv")
    ffmpeg("-i", source, "-f lavfi -i sine=d=3 -c:v copy", folder / "longer-audio.mkv")
    ffmpeg("-ss 0.2 -i", source, "-c copy", folder / "trimmed.mp4")
    cover = "-f lavfi -i color=red:s=320x320:d=0.04 -map 1 -map 0 -c:v:0 png -c:v:1 copy -disposition:v:0 attached_pic"
    ffmpeg("-i", source, cover, folder / "with-cover.mp4")
    # FFmpeg 7 would write an edit list that cuts the last frame off.
    encode(folder / "uneven.mp4", clip, f"-vf setpts=N*N -fps_mode passthrough {H264} -use_editlist 0")
    encode(folder / "paused.mkv", clip, rf"-vf setpts=N+1500*gte(N\,10) -fps_mode passthrough {H264}")
    encode(folder / "repeated-stamps.mkv", clip, r"-c:v ffv1 -bsf:v setts=ts=TS-40*mod(N\,2)")

    def joined(name, parts):
        path = folder / name
        options = f"{H264} -mpegts_flags initial_discontinuity -output_ts_offset"
        path.write_bytes(b"".join([encode(path, part, f"{options} {start}").read_bytes() for part, start in parts]))

    joined("jumping.ts", [(clip[:7], 100), (clip[7:14], 900), (clip[14:], 3)])
    joined("resized.ts", [(clip[:10], 1), (numbered(20, 90, 70)[10:], 1.4)])


@pytest.fixture(scope="module")
def timings(tmp_path_factory):
    return play(tmp_path_factory, make_timings)


@pytest.mark.parametrize("name", TIMINGS)
def test_every_frame_comes_in_order_with_the_files_spacing(timings, name):
    frames = undamaged_frames(timings[name])
    assert [number_of(frame) for frame in frames] == list(range(20))
    assert [frame.position_ns / MS for frame in frames] == TIMINGS[name]
    assert len({frame.timestamp_ns - frame.position_ns for frame in frames}) == 1


def test_what_an_edit_list_cuts_is_neither_shown_nor_lost(timings):
    frames = undamaged_frames(timings["trimmed"])
    assert [(number_of(frame), frame.position_ns / MS) for frame in frames] == list(enumerate(STEADY[:15], 5))


def test_frames_follow_a_change_of_size(timings):
    frames = undamaged_frames(timings["resized"])
    assert [number_of(frame) for frame in frames] == list(range(20))
    assert [frame.pixels.shape for frame in frames] == [(48, 64, 4)] * 10 + [(70, 90, 4)] * 10


def test_a_loop_in_real_time_keeps_its_spacing_and_is_never_early(desk):
    path = encode(desk.folder / "short.mp4", numbered(5), H264, rate=50)
    wiring = f"""
        source = b.add(FileSource, config={{"path": "{path}", "loop": True}})
        b.connect(source.output("video"), b.add(Keeper, config={{"limit": 17}}).input("video"))
    """
    project = desk.launch("looping", wiring, KEEPER).project
    desk.wait_logged("looping", "kept enough")
    frames = kept_frames(project)["filesource"]
    assert [(number_of(frame), frame.position_ns / MS) for frame in frames] == [(i % 5, i % 5 * 20) for i in range(17)]
    assert {after.timestamp_ns - before.timestamp_ns for before, after in pairwise(frames)} == {20 * MS}
    assert all(frame.arrival_ns >= frame.timestamp_ns for frame in frames)


def test_a_long_pause_does_not_hold_up_a_stop(desk):
    path = encode(desk.folder / "still.mkv", numbered(2), f"-vf setpts=N*25000 -fps_mode passthrough {H264}")
    wiring = f'b.connect(b.add(FileSource, config={{"path": "{path}"}}).output("video"), b.add(Drain).input("inp"))'
    project = desk.launch("paused", wiring).project
    wait_for(lambda: desk.link("paused", "drain")["metrics"]["received"], "the first frame")
    assert desk.link("paused", "drain")["delivery_profile"] == "ordered"
    assert desk.link("paused", "drain")["metrics"]["sent"] == 1
    desk.call("stop", "paused")
    assert desk.call("logs", "paused", "--level", "warn", cwd=project).stdout == "", "it had to be killed"


# Damage

TRUNCATED = {
    "cut-mp4.mp4": f"{H264} -movflags faststart",
    "cut-mkv.mkv": H264,
    "cut-avi.avi": "-c:v mjpeg -q:v 5",
    "cut-flv.flv": H264,
}
HOLED = {"holed-mp4.mp4": H264, "holed-mkv.mkv": f"{H264} -cluster_time_limit 100", "holed-ts.ts": H264}


def make_damage(folder):
    clip = numpy.random.default_rng(2).integers(0, 256, (100, 48, 64, 3))
    for name, options in (TRUNCATED | HOLED).items():
        data = encode(folder / name, clip, f"{options} -g 10").read_bytes()
        middle, hole = len(data) // 2, len(data) // 5
        (folder / name).write_bytes(data[:middle] + (bytes(hole) + data[middle + hole :] if name in HOLED else b""))


@pytest.fixture(scope="module")
def damaged(tmp_path_factory):
    return play(tmp_path_factory, make_damage)


@pytest.mark.parametrize("name", TRUNCATED | HOLED)
def test_a_damaged_file_gives_what_it_can_and_counts_the_rest(damaged, name):
    played = damaged[name.split(".")[0]]
    read = len(played.frames)
    assert (65 <= read <= 85) if name in HOLED else (40 <= read <= 55)
    assert read + played.lost == 100
    summary = f"{name} is damaged or truncated: {read} frames were read, and about {played.lost} lost"
    assert sum(warning.endswith(summary) for warning in played.warnings) == 1
    assert len(played.warnings) < 20, "a flood"
    assert all(before.position_ns < after.position_ns for before, after in pairwise(played.frames))
    if name in HOLED:
        assert played.frames[-1].position_ns == 99 * 40 * MS


# Paths


def test_a_path_is_only_ever_a_file_name(desk):
    names = ["concat:a b.mp4", "pipe:0", "100%d.png", "-é #?.txt", "~odd", "~/home.mp4"]
    wiring = f"""
        keeper = b.add(Keeper)
        for index, path in enumerate({names!r}):
            source = b.add(FileSource, name=f"n{{index}}", config={{"path": path}})
            b.connect(source.output("video"), keeper.input("video"))
    """
    project = desk.write_project("names", wiring, KEEPER)
    desk.env["HOME"] = str(desk.folder)
    for index, name in enumerate(names):
        options = "-c:v png -f image2pipe" if name.endswith(".png") else f"{H264} -f mp4"
        encode(project / name.replace("~/", "../"), numbered(index + 1)[index:], options)
    desk.call("run", "--strict", cwd=project)
    numbers = {name: [number_of(frame) for frame in frames] for name, frames in kept_frames(project).items()}
    assert numbers == {f"n{index}": [index] for index in range(len(names))}


def make_song(path):
    cover = "-f lavfi -i color=red:d=0.04 -map 0 -map 1 -c:v png -disposition:v attached_pic"
    ffmpeg("-f lavfi -i sine=d=0.2", cover, path)


def make_playlist(path):
    encode(path.with_name("part.ts"), numbered(2), H264)
    path.write_text("#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\npart.ts\n#EXT-X-ENDLIST\n")


def make_blank(path):
    data = encode(path, numbered(5), f"{H264} -movflags faststart").read_bytes()
    path.write_bytes(data[: data.index(b"mdat") + 4].ljust(len(data), b"\0"))


REFUSED = {
    "missing.mp4": (lambda path: None, "no such file in"),
    "file://clip.mp4": (lambda path: None, "does not take URLs"),
    "folder": (os.mkdir, "it is a folder"),
    "fifo": (os.mkfifo, "a pipe"),
    "empty.mp4": (lambda path: path.touch(), "the file is empty"),
    "notes.txt": (lambda path: path.write_text("Not a film.\n" * 500), "not video"),
    "noise.bin": (lambda path: path.write_bytes(numpy.random.default_rng(3).bytes(64000)), "not video"),
    "song.flac": (make_song, "only sound and cover art"),
    "list.m3u8": (make_playlist, "playlist"),
    "unfinished.mp4": (lambda path: os.truncate(encode(path, numbered(20), H264), 600), "never finished"),
    "blank.mp4": (make_blank, "no picture can be decoded"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_is_not_a_video_file_refuses_the_load(desk, name):
    make, cause = REFUSED[name]
    wiring = f'source = b.add(FileSource, config={{"path": {name!r}}})'
    if name == "song.flac":
        wiring += '\nb.connect(source.output("video"), b.add(Drain).input("inp"))'
    project = desk.write_project("wrong", wiring)
    make(project / name)
    (line,) = desk.refusal("run", cwd=project).splitlines()
    assert f"cannot play {name}: " in line and cause in line
    assert desk.streams() == {}
