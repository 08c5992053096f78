import numpy as np
from nodes.announcer import Announcer
from nodes.visitor_detector import RED, VisitorDetector

from tatolab.stream.testing import NodeHarness

SECOND = 1_000_000_000
PORCH = np.full((64, 64), 40, np.uint8)
VISITOR = PORCH.copy()
VISITOR[16:48, 24:40] = 200


def watch(*pictures):
    """Shows the detector a picture a second."""
    with NodeHarness(VisitorDetector, {"quiet_seconds": 1.5}) as detector:
        for seconds, picture in enumerate(pictures, start=1):
            detector.send("video", picture, seconds * SECOND)
            detector.step()
    return detector


def test_a_visit_lasts_until_the_picture_has_rested():
    detector = watch(PORCH, VISITOR, VISITOR, VISITOR)
    assert [bag["on"] for bag in detector.sent("visit")] == [False, True, True, False]
    assert [record.message for record in detector.logs] == ["someone is here", "visit over"]


def test_the_box_goes_round_the_visitor():
    rows, columns = np.nonzero((watch(PORCH, VISITOR).sent("marked_video")[1].pixels == RED).all(axis=2))
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (16, 47, 24, 39)


def test_a_change_of_light_is_no_visit():
    assert [bag["on"] for bag in watch(PORCH, PORCH + 100).sent("visit")] == [False, False]


def test_each_clip_is_announced():
    with NodeHarness(Announcer) as announcer:
        announcer.send("clips", {"path": "clips/one.mp4", "start_ns": SECOND, "end_ns": 8 * SECOND})
        announcer.step()
    assert announcer.logs == [("info", "clip saved", {"path": "clips/one.mp4", "seconds": 7.0})]
