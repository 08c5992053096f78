"""examples/doorbell, as it ships."""

import os
import shutil
import signal

import numpy

from support.desk import REPOSITORY, wait_for
from support.footage import encode, ffmpeg

RATE, WIDTH, HEIGHT = 10, 160, 96
ANY_PORT = "--set", "viewer.port=0"
VISITS = [range(50, 60), range(170, 180)]


def porch():
    """20 s of a grainy scene that someone crosses twice. In between, it gets brighter all at once."""
    images = numpy.random.default_rng(1).integers(70, 90, (200, HEIGHT, WIDTH, 3))
    images[130:] += 40
    for visit in VISITS:
        for step, index in enumerate(visit):
            images[index, 32:64, 20 + 10 * step : 44 + 10 * step] = 255
    return images


def copy_example(desk):
    ignored = shutil.ignore_patterns(".*", "clips")
    return shutil.copytree(REPOSITORY / "examples/doorbell", desk.folder / "doorbell", ignore=ignored)


def test_a_visit_outlasts_the_recorders_death_and_ends_with_the_image(desk):
    project = copy_example(desk)
    restless = numpy.random.default_rng(1).integers(0, 256, (10, HEIGHT, WIDTH, 3))
    desk.env["DOORBELL_VIDEO"] = str(encode(desk.folder / "busy.mp4", restless, "-c:v libx264 -pix_fmt yuv420p", RATE))
    desk.call("run", "-d", *ANY_PORT, "--set", "camera.loop=true", "--set", "detector.quiet_seconds=1", cwd=project)
    wait_for(lambda: list(project.glob("clips/*.mp4")), "a clip")
    address = desk.wait_logged("doorbell", "watch at")["message"].split()[-1].replace("/?", "/frame.jpg?")
    assert len(ffmpeg(f"-http_proxy - -i {address} -f rawvideo -pix_fmt gray -")) == WIDTH * HEIGHT
    os.kill(desk.nodes("doorbell")["recorder"]["pid"], signal.SIGKILL)
    wait_for(lambda: len(list(project.glob("clips/*.mp4"))) >= 2, "the rest of the visit")
    with desk.suspended(desk.nodes("doorbell")["camera"]["pid"]):
        desk.wait_logged("doorbell", "the picture stopped")
        desk.wait_logged("doorbell", "clip saved")


def test_each_visit_gives_a_marked_clip_that_starts_before_it(desk):
    project = copy_example(desk)
    footage = encode(desk.folder / "porch.mp4", porch(), "-c:v libx264 -preset ultrafast -pix_fmt yuv420p", RATE)
    ffmpeg("-i", footage, "-f lavfi -i sine=f=400:r=8000:d=20 -c:v copy -c:a pcm_s16le", desk.folder / "porch.mkv")
    desk.env.update(DOORBELL_VIDEO=str(desk.folder / "porch.mkv"), DOORBELL_AUDIO="camera")
    done = desk.call("run", "--strict", *ANY_PORT, "--set", "camera.realtime=false", cwd=project)

    clips = [ffmpeg("-i", path, "-f rawvideo -pix_fmt rgb24 -") for path in project.glob("clips/*.mp4")]
    assert len(clips) == len(VISITS) == (done.stdout + done.stderr).count("clip saved")
    for path in project.glob("clips/*.mp4"):
        tone = numpy.frombuffer(ffmpeg("-i", path, "-vn -t 2 -f f32le -"), "<f4")[-48000:]
        assert abs(numpy.fft.rfft(tone)).argmax() == 400
    # The first ends 5 s after its visit, and the second with the file.
    for clip, after in zip(sorted(clips, key=len, reverse=True), (5, 2), strict=True):
        frames = numpy.frombuffer(clip, "u1").reshape(-1, HEIGHT, WIDTH, 3).astype(int)
        (visited,) = numpy.nonzero(frames[:, 48].min(axis=2).max(axis=1) > 220)
        assert len(visited) == 10 and 2 * RATE <= visited[0] <= 3 * RATE
        assert abs(len(frames) - 1 - visited[-1] - after * RATE) <= 3

        red = frames[..., 0] - frames[..., 1] > 80
        assert not red[: visited[0]].any()
        rows, columns = numpy.nonzero(red[visited[5]])  # round where the visitor is, and was a frame before
        assert numpy.allclose([rows.min(), rows.max(), columns.min(), columns.max()], [32, 63, 60, 95], atol=4)
