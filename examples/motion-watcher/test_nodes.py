import numpy as np
from nodes.motion_detector import MotionDetector
from nodes.motion_tint import MotionTint

from tatolab.stream.testing import NodeHarness

MS = 1_000_000
EMPTY = np.full((64, 64), 40, np.uint8)
SQUARE = EMPTY.copy()
SQUARE[16:32, 16:32] = 255


def show(harness, picture, ms):
    harness.send("video", picture, ms * MS)
    harness.step()  # the input is `newest`, so each frame needs its own


def test_motion_lasts_until_the_picture_has_rested():
    with NodeHarness(MotionDetector, {"quiet_seconds": 0.15}) as detector:
        for index, picture in enumerate([EMPTY, SQUARE, SQUARE, SQUARE]):
            show(detector, picture, 1000 + 100 * index)
    reports = [(bag["changed"], bag["moving"]) for bag in detector.sent("motion")]
    assert reports == [(0, False), (1 / 16, True), (0, True), (0, False)]
    assert [record.message for record in detector.logs] == ["motion started", "motion stopped"]


def test_it_reports_ten_times_a_second():
    with NodeHarness(MotionDetector) as detector:
        for ms in range(1000, 1300, 20):
            show(detector, EMPTY, ms)
    assert [bag["timestamp_ns"] / MS for bag in detector.sent("motion")] == [1000, 1100, 1200]


def test_the_picture_is_red_only_during_motion():
    with NodeHarness(MotionTint) as tint:
        for seconds, moving in enumerate([False, True, False], start=1):
            tint.send("motion", {"moving": moving})
            show(tint, EMPTY, 1000 * seconds)
    before, during, after = (bag.pixels[:, :, :3] for bag in tint.sent("tinted_video"))
    assert (before == 40).all() and (after == 40).all()
    assert (during[:, :, 0] > 40).all() and (during[:, :, 1:] < 40).all()
