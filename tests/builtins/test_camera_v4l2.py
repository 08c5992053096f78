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
    chroma = chroma[:, ::2].reshape(height, width)
    rows = (
        numpy.stack([luma, chroma], -1).reshape(height, -1) if fourcc == b"YUYV" else numpy.vstack([luma, chroma[::2]])
    )
    return numpy.pad(rows.round(), [(0, 0), (0, padding)], constant_values=77).astype("u1").tobytes()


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
    plain.capture(GREY)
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


def test_a_camera_comes_back_after_it_is_plugged_in_again(desk, plug):
    run = watch(desk, {"camera": {}}, settle=False)
    desk.wait_reason("cams", "camera", "no camera was found")
    plug(0, can=v4l2.METADATA)
    plug(1, {(b"GREY", 64, 48): [30]})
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
    assert software == {"h264": "libx264", "h265": "libx265", "opus": "libopus"}

    desk.env["VK_ICD_FILENAMES"] = desk.env["VK_DRIVER_FILES"] = str(desk.folder / "none.json")
    table = desk.call("devices").stdout
    assert re.search(r"^camera .* Fake \\x1b\[2JCam: yuyv, mjpeg$", table, re.MULTILINE)
    assert re.search(r"^gpu +- +none found$", table, re.MULTILINE)
    assert not re.search(rb"libav|libasound|libvulkan", subprocess.check_output(["readelf", "-d", TATOLAB]))
