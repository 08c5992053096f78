"""The two example projects, as they ship."""

import subprocess

import pytest

from support.examples import SMALL_PATTERN, start


def reports(desk, count):
    answer = desk.ask("tap", "motion_watcher/detector/motion", "--count", count, "--window", 30, "--decode")
    assert answer["received"] == count
    return [entry["bag"] for entry in answer["bags"]]


def make_video(path, size, left):
    """Two seconds of noisy H.264, with a white square whose `left` edge is an expression of the time."""
    width, height = size
    scene = f"color=0x406080:{width}x{height}:25:d=2[back];color=white:{height // 5}x{height // 5}:25[square];"
    scene += f"[back][square]overlay=x='{left}':y=H/3:shortest=1,noise=alls=20:allf=t"
    encoding = ["-c:v", "libx264", "-preset", "ultrafast", "-crf", "28", "-pix_fmt", "yuv420p"]
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-filter_complex", scene, *encoding, path], check=True)


def test_the_log_hears_of_the_motion_that_the_watcher_finds(desk):
    start(desk, "motion-log")
    start(desk, "motion-watcher")
    assert [(node["name"], node["type"]) for node in desk.graph("motion_watcher")["nodes"]] == [
        ("camera", "tatolab.stream:TestPatternSource"),
        ("detector", "nodes.motion_detector:MotionDetector"),
        ("displaywindow", "tatolab.stream:DisplayWindow"),
    ]
    bags = reports(desk, 5)
    assert all(list(bag) == ["changed", "moving", "timestamp_ns"] for bag in bags)
    assert len({bag["timestamp_ns"] // 100_000_000 for bag in bags}) == 5

    assert desk.wait_logged("motion_watcher", "motion started")["attrs"]["changed"] >= 0.002
    assert desk.wait_logged("motion_watcher", "motion stopped")["attrs"] == {"changed": 0}
    assert desk.wait_logged("motion_log", "motion over")["attrs"]["seconds"] > 0


@pytest.mark.parametrize("size", [(176, 144), (854, 480)])
def test_the_watcher_finds_motion_in_noisy_h264(desk, size):
    desk.env["MOTION_VIDEO"] = str(desk.folder / "yard.mp4")
    make_video(desk.env["MOTION_VIDEO"], size, "W/4+W/2*sin(PI*min(t,0.6)/0.6)")  # out and back, then at rest
    start(desk, "motion-watcher")
    desk.wait_logged("motion_watcher", "motion started")
    desk.wait_logged("motion_watcher", "motion stopped")


def test_the_watcher_tints_the_image_on_request(desk):
    desk.env["MOTION_TINT"] = "1"
    start(desk, "motion-watcher", *SMALL_PATTERN)
    desk.wait_flowing("motion_watcher", "displaywindow")
    assert desk.link("motion_watcher", "displaywindow")["source"] == {"node": "motiontint", "port": "tinted_video"}


def test_noise_alone_is_not_motion(desk):
    desk.env["MOTION_VIDEO"] = str(desk.folder / "still.mp4")
    make_video(desk.env["MOTION_VIDEO"], (320, 240), "W/4")
    start(desk, "motion-watcher")
    start(desk, "motion-log")
    assert not any(bag["moving"] for bag in reports(desk, 20))
