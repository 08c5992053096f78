"""CameraSource on V4L2 devices, against drivers in user space."""

import errno
import io
import re
import subprocess
import time

import numpy
import pytest
from PIL import Image

from support import v4l2
from support.desk import TATOLAB, wait_for
from support.footage import KEEPER, kept_frames

COLOURS = numpy.array([(0, 0, 0), (255, 255, 255), (200, 40, 40), (40, 180, 60), (30, 60, 220), (128, 128, 128)])
BT601, BT709 = (0.299, 0.114), (0.2126, 0.0722)
FRAME_NS = 10**9 // 30
GREY = bytes([128]) * (64 * 48 * 2)


@pytest.fixture
def plug(desk):
    v4l2.hide_cameras(desk)
    drivers = []
    yield lambda *args, **options: drivers.append(v4l2.Driver(desk, *args, **options)) or drivers[-1]
    for driver in drivers:
        driver.unplug()


def stripes(width, height):
    """Six colours: three across, two down."""
    y, x = numpy.mgrid[:height, :width]
    return COLOURS[x * 3 // width + 3 * (y * 2 // height)]


def raw(fourcc, width, height, weights=BT601, *, full=False, padding=0):
    red, green, blue = numpy.moveaxis(stripes(width, height) / 255, -1, 0)
    luma = weights[0] * red + (1 - sum(weights)) * green + weights[1] * blue
    chroma = numpy.stack([(blue - luma) / (2 - 2 * weights[1]), (red - luma) / (2 - 2 * weights[0])], -1)
    luma, chroma = (luma * 255, chroma * 255 + 128) if full else (luma * 219 + 16, chroma * 224 + 128)
    pairs = chroma[:, ::2].reshape(height, width)
    planes = {
        b"YUYV": [(numpy.stack([luma, pairs], -1), padding)],
        b"UYVY": [(numpy.stack([pairs, luma], -1), padding)],
        b"NV12": [(luma, padding), (pairs[::2], padding)],
        b"YU12": [(luma, padding), (chroma[::2, ::2, 0], padding // 2), (chroma[::2, ::2, 1], padding // 2)],
        b"RGB3": [(stripes(width, height), padding)],
    }[fourcc]
    padded = [numpy.pad(rows.reshape(len(rows), -1), [(0, 0), (0, more)], constant_values=77) for rows, more in planes]
    return b"".join(rows.round().astype("u1").tobytes() for rows in padded)


def jpeg(width, height):
    file = io.BytesIO()
    Image.fromarray(stripes(width, height).astype("u1")).save(file, "JPEG", quality=95, subsampling="4:2:2")
    return file.getvalue()


def watch(desk, configs, **options):
    wiring = f"""
        keeper = b.add(Keeper)
        for name, config in {configs!r}.items():
            camera = b.add(CameraSource, name=name, config={{"stall_timeout_seconds": 60}} | config)
            b.connect(camera.output("video"), keeper.input("video"))
    """
    return desk.launch("cams", wiring, KEEPER, **options)


def finish(desk, run):
    """The frames that were sent."""
    wait_for(lambda: not any(link["metrics"]["queued"] for link in desk.graph("cams")["links"]), "the last frame")
    run.terminate()
    run.wait(20)
    return kept_frames(run.project)


def test_every_format_gives_the_true_colours_with_the_drivers_stamp(desk, plug):
    cases = {  # the mode, the driver's options, the frame, the config, and the size that comes out
        "yuyv": ((b"YUYV", 96, 48), {}, raw(b"YUYV", 96, 48), {}, (96, 48)),
        "padded": ((b"YUYV", 90, 50), {"padding": 12}, raw(b"YUYV", 90, 50, padding=12), {}, (90, 50)),
        "brimful": ((b"YUYV", 90, 3), {"padding": 32498}, raw(b"YUYV", 90, 3, padding=32498)[:65536], {}, (90, 3)),
        "full": ((b"YUYV", 96, 48), {"colour": (8, 2, 1)}, raw(b"YUYV", 96, 48, BT709, full=True), {}, (96, 48)),
        "nv12": (
            (b"NV12", 90, 48),
            {"padding": 38, "colour": (3, 0, 0)},
            raw(b"NV12", 90, 48, BT709, padding=38),
            {},
            (90, 48),
        ),
        "uyvy": ((b"UYVY", 96, 48), {}, raw(b"UYVY", 96, 48), {}, (96, 48)),
        "yu12": ((b"YU12", 90, 48), {"padding": 38}, raw(b"YU12", 90, 48, padding=38), {}, (90, 48)),
        "rgb": ((b"RGB3", 90, 48), {"padding": 2}, raw(b"RGB3", 90, 48, padding=2), {}, (90, 48)),
        "loopback": ((b"YUYV", 96, 48), {"can": v4l2.CAPTURE | v4l2.OUTPUT}, raw(b"YUYV", 96, 48), {}, (96, 48)),
        "mjpeg": ((b"MJPG", 96, 48), {}, jpeg(96, 48), {}, (96, 48)),
        "scaled": ((b"MJPG", 192, 96), {}, jpeg(192, 96), {"max_width": 500, "max_height": 41}, (82, 40)),
    }
    drivers = {name: plug(n, {case[0]: [30]}, **case[1]) for n, (name, case) in enumerate(cases.items())}
    run = watch(desk, {name: {"device_id": f"/dev/video{n}"} | case[3] for n, (name, case) in enumerate(cases.items())})
    stamps = {name: [drivers[name].capture(case[2]) for _ in range(4)] for name, case in cases.items()}
    assert {node["metrics"]["lost_at_source"] for node in desk.nodes("cams").values()} == {0}

    kept = finish(desk, run)
    for name, (*_, (width, height)) in cases.items():
        assert [frame.timestamp_ns for frame in kept[name]] == stamps[name]
        pixels = kept[name][-1].pixels
        assert pixels.shape == (height, width, 4) and (pixels[:, :, 3] == 255).all()
        middles = [pixels[height * row // 4, width * column // 6, :3] for row in (1, 3) for column in (1, 3, 5)]
        assert abs(numpy.array(middles) - COLOURS).max() <= 3, name


def test_the_mode_is_the_largest_that_fits_and_is_fast_enough(desk, plug):
    modes = {(b"YUYV", 640, 480): [30, 15], (b"YUYV", 1920, 1080): [5], (b"NV12", 1280, 720): [10]}
    modes |= {(b"MJPG", 640, 480): [60, 30], (b"MJPG", 1920, 1080): [60, 30], (b"MJPG", 3840, 2160): [30]}
    cases = [
        ({}, (b"MJPG", 1920, 1080), 30),
        ({"fps": 5}, (b"YUYV", 1920, 1080), 5),
        ({"max_height": 720, "fps": 12}, (b"YUYV", 640, 480), 15),
        ({"format": "nv12"}, (b"NV12", 1280, 720), 10),
        ({"max_width": 100, "fps": 60}, (b"MJPG", 640, 480), 60),
    ]
    drivers = [plug(number, modes) for number in range(len(cases))]
    watch(desk, {f"c{n}": {"device_id": f"/dev/video{n}"} | case[0] for n, case in enumerate(cases)})
    assert [(driver.mode, driver.fps) for driver in drivers] == [case[1:] for case in cases]
    desk.wait_logged("cams", "1280x720 nv12 at 10 fps")


def test_every_lost_or_damaged_frame_is_counted(desk, plug):
    plain, compressed, thinned = plug(0), plug(1, {(b"MJPG", 96, 48): [30]}), plug(2)
    configs = {"plain": {}, "jpeg": {"device_id": "/dev/video1"}, "thinned": {"device_id": "/dev/video2", "fps": 0.001}}
    run = watch(desk, configs)
    plain.capture(GREY, stamp_ns=time.monotonic_ns() - 4 * FRAME_NS)
    plain.capture(GREY, skip=3)
    plain.capture(GREY, flags=v4l2.MONOTONIC | v4l2.DAMAGED)
    plain.capture(GREY[:-1])
    plain.capture(b"")
    before = time.monotonic_ns()
    plain.capture(GREY, flags=0)  # stamped by some other clock
    after = time.monotonic_ns()
    whole = jpeg(96, 48)
    for data in whole, b"not a frame", whole[:-40], whole:
        compressed.capture(data)
        thinned.capture(GREY)
    for _ in range(12):  # of which the last two are let through
        compressed.capture(whole[:-40])

    lost = {name: desk.nodes("cams")[name]["metrics"]["lost_at_source"] for name in configs}
    assert lost == {"plain": 6, "jpeg": 12, "thinned": 0}
    desk.wait_logged("cams", "lost 3 frames: the driver dropped them")
    kept = finish(desk, run)
    assert {name: len(kept[name]) for name in configs} == {"plain": 3, "jpeg": 4, "thinned": 1}
    assert before <= kept["plain"][-1].timestamp_ns <= after


def test_grey_and_depth_keep_their_values(desk, plug):
    levels = numpy.arange(48 * 64).reshape(48, 64) % 256
    grey, depth = plug(0, {(b"GREY", 64, 48): [30]}), plug(1, {(b"Y16 ", 64, 48): [30]})
    run = watch(desk, {"grey": {}, "depth": {"device_id": "/dev/video1"}})
    grey.capture(levels.astype("u1").tobytes())
    depth.capture((levels * 257).astype("<u2").tobytes())
    kept = finish(desk, run)
    assert (kept["grey"][0].format, kept["depth"][0].format) == ("gray", "gray16")
    assert all((kept[name][0].pixels[:, :, 0] == levels).all() for name in kept)


def test_the_webcam_is_found_after_raw_sensors_and_an_infrared_camera(desk, plug):
    for number in range(3):
        plug(number, can=v4l2.CAPTURE | v4l2.NEEDS_PIPELINE, refuses={"streamon": errno.EPIPE})
    watch(desk, {"camera": {}}, settle=False)
    desk.wait_reason("cams", "camera", "it is a raw sensor")
    webcam = plug(5, v4l2.SMALL | {(b"GREY", 128, 96): [30]})
    plug(4, {(b"GREY", 64, 48): [30]})
    desk.call("restart", "cams", "camera")
    webcam.capture(GREY)
    assert webcam.mode[0] == b"YUYV"
    assert [camera["device_id"] for camera in desk.ask("devices", "--json")["cameras"]] == [
        "/dev/video4",
        "/dev/video5",
    ]


def test_a_gap_counts_only_if_the_timestamps_show_it_too(desk, plug):
    cases = {  # the steps of the sequence number and of the time, and what is lost
        "double": ([(2, 1)] * 4 + [(8, 4), (2, 1)], 3),
        "dark": ([(2, 2)] * 4, 0),
        "slow_usb": ([(1, 1)] + [(2, 2)] * 3, 3),
    }
    drivers = [plug(number) for number in range(len(cases))]
    watch(desk, {name: {"device_id": f"/dev/video{number}"} for number, name in enumerate(cases)})
    for driver, (steps, _) in zip(drivers, cases.values(), strict=True):
        stamp_ns = driver.capture(GREY, stamp_ns=time.monotonic_ns() - 10**9)
        for numbers, frames in steps:
            stamp_ns = driver.capture(GREY, skip=numbers - 1, stamp_ns=stamp_ns + frames * FRAME_NS)
    nodes = desk.nodes("cams")
    assert [nodes[name]["metrics"]["lost_at_source"] for name in cases] == [lost for _, lost in cases.values()]


def test_a_webcams_usual_flaws_are_not_logged(desk, plug):
    driver, whole = plug(0, {(b"MJPG", 96, 48): [30]}), jpeg(96, 48)
    run = watch(desk, {"camera": {}})
    driver.capture(whole[200:])
    for _ in range(2):
        driver.capture(whole[:2] + b"\xff\xe1\x00\x04\x00\x00" + whole[2:])  # a stub of an APP segment
    assert desk.nodes("cams")["camera"]["metrics"]["lost_at_source"] == 0
    assert len(finish(desk, run)["camera"]) == 2
    assert " warn " not in run.transcript.read_text() and " error " not in run.transcript.read_text()


def test_a_camera_comes_back_after_it_is_plugged_in_again(desk, plug):
    run = watch(desk, {"camera": {}}, settle=False)
    desk.wait_reason("cams", "camera", "no camera was found")
    plug(0, can=v4l2.METADATA)
    plug(1, {(b"BA81", 64, 48): [30]})
    first = plug(10)
    stamps = [first.capture(GREY)]
    wait_for(lambda: desk.link("cams", "keeper")["metrics"]["received"] == 1, "the frame")
    first.unplug()
    desk.wait_logged("cams", "the camera /dev/video10 was unplugged")
    stamps.append(plug(11).capture(GREY))
    assert desk.states("cams") == {"keeper": "Running", "camera": "Running"}
    desk.wait_logged("cams", "s after it failed")
    assert [frame.timestamp_ns for frame in finish(desk, run)["camera"]] == stamps


def test_a_camera_that_cannot_be_used_says_why(desk, plug):
    cases = {
        "there is no such device": (None, {}),
        "usermod -aG video": ({"refuses": {"open": errno.EACCES}}, {}),
        "is busy": ({"refuses": {"s_fmt": errno.EBUSY}}, {}),
        "only metadata": ({"can": v4l2.METADATA}, {}),
        "does not offer nv12. Set format to one that it has: yuyv": ({}, {"format": "nv12"}),
        "no bandwidth": ({"refuses": {"streamon": errno.ENOSPC}}, {}),
        "sent no picture for 0.1 s": ({}, {"stall_timeout_seconds": 0.1}),
        "use FileSource": (None, {"device_id": "stream.py"}),
    }
    for number, (options, _) in enumerate(cases.values()):
        if options is not None:
            plug(number, **options)
    configs = {f"c{n}": {"device_id": f"/dev/video{n}"} | case[1] for n, case in enumerate(cases.values())}
    watch(desk, configs, settle=False)
    for name, words in zip(configs, cases, strict=True):
        desk.wait_reason("cams", name, words)


def test_a_new_project_uses_the_camera(desk, plug):
    assert "No camera is plugged in" in desk.call("new", "early").stdout
    driver = plug(0)
    assert "No camera" not in desk.call("new", "cams").stdout
    desk.background("run", cwd=desk.folder / "cams")
    driver.capture(GREY)
    wait_for(lambda: desk.link("cams", "window")["metrics"]["received"] == 1, "the frame at the window")


def test_devices_lists_what_can_be_used(desk, plug):
    plug(0, v4l2.SMALL | {(b"MJPG", 64, 48): [30]})
    plug(1, can=v4l2.METADATA)
    plug(2, refuses={"open": errno.EACCES})
    (desk.folder / "alsa.conf").write_text('pcm.porch { type null hint { show on description "By the door" } }')
    desk.env["ALSA_CONFIG_PATH"] = str(desk.folder / "alsa.conf")

    found = desk.ask("devices", "--json")
    usable, forbidden = found["cameras"]
    assert (usable["device_id"], usable["name"], usable["formats"]) == (
        "/dev/video0",
        "Fake \x1b[2JCam",
        ["yuyv", "mjpeg"],
    )
    assert forbidden["device_id"] == "/dev/video2" and "no permission" in forbidden["problem"]
    assert {"device_id": "porch", "name": "By the door", "microphone": True, "speaker": True} in found["sound"]
    assert any(gpu["kind"] == "cpu" and "llvmpipe" in gpu["name"] for gpu in found["gpus"])
    software = {entry["codec"]: entry["name"] for entry in found["encoders"] if entry["encoder"] == "software"}
    assert software == {"h264": "libx264", "h265": "libx265", "opus": "libopus", "aac": "aac"}

    desk.env["VK_ICD_FILENAMES"] = desk.env["VK_DRIVER_FILES"] = str(desk.folder / "none.json")
    table = desk.call("devices").stdout
    assert re.search(r"^camera .* Fake \\x1b\[2JCam: yuyv, mjpeg$", table, re.MULTILINE)
    assert re.search(r"^gpu +- +none found$", table, re.MULTILINE)
    assert not re.search(rb"libav|libasound|libvulkan", subprocess.check_output(["readelf", "-d", TATOLAB]))
