"""examples/doorbell, as it ships."""

import shutil

import numpy

from support.desk import REPOSITORY
from support.footage import encode, ffmpeg

RATE, WIDTH, HEIGHT = 10, 160, 96
VISITS = [range(50, 60), range(170, 180)]


def porch():
    """20 s of a grainy scene that someone crosses twice. In between, it gets brighter all at once."""
    pictures = numpy.random.default_rng(1).integers(70, 90, (200, HEIGHT, WIDTH, 3))
    pictures[130:] += 40
    for visit in VISITS:
        for step, index in enumerate(visit):
            pictures[index, 32:64, 20 + 10 * step : 44 + 10 * step] = 255
    return pictures


def test_each_visit_gives_a_marked_clip_that_starts_before_it(desk):
    project = desk.folder / "doorbell"
    shutil.copytree(REPOSITORY / "examples/doorbell", project, ignore=shutil.ignore_patterns(".*", "clips"))
    footage = encode(desk.folder / "porch.mp4", porch(), "-c:v libx264 -preset ultrafast -pix_fmt yuv420p", RATE)
    desk.env["DOORBELL_VIDEO"] = str(footage)
    done = desk.call("run", "--strict", "--set", "camera.realtime=false", cwd=project)

    clips = [ffmpeg("-i", path, "-f rawvideo -pix_fmt rgb24 -") for path in project.glob("clips/*.mp4")]
    assert len(clips) == len(VISITS) == (done.stdout + done.stderr).count("clip saved")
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
