"""These run with stand_in/transformers.py in place of the model."""

import numpy as np
import pytest
from nodes.detector import Detector
from nodes.overlay import Overlay

from tatolab.stream.testing import NodeHarness

SECOND = 1_000_000_000
BLACK = np.zeros((120, 160, 3), np.uint8)


def spot(level):
    image = BLACK.copy()
    image[40:80, 20:100] = level
    return image


def test_the_latest_frame_gives_boxes_in_its_own_pixels():
    with NodeHarness(Detector, {"longest_side": 80}) as detector:
        detector.send("video", BLACK, 1)
        detector.send("video", spot(255), 2)
        detector.step()
    (bag,) = detector.sent("detections")
    assert bag == {"objects": [{"label": "spot", "score": 1, "box": [20, 40, 100, 80]}]}
    assert bag.timestamp_ns == 2


def test_only_another_model_is_loaded_anew():
    with NodeHarness(Detector) as detector:
        for change in {"threshold": 0.7}, {"threshold": 0.5}, {"model": "another"}:
            detector.set(**change)
            detector.send("video", spot(153))  # scores 0.6
            detector.step()
    assert [len(bag["objects"]) for bag in detector.sent("detections")] == [0, 1, 1]
    assert [record.attrs["model"] for record in detector.logs] == ["facebook/detr-resnet-50", "another"]


def test_a_threshold_in_percent_is_refused():
    with pytest.raises(Exception, match="must be from 0 to 1"):
        NodeHarness(Detector, {"threshold": 50})


def test_every_frame_has_the_latest_boxes_until_they_are_stale():
    with NodeHarness(Overlay) as overlay:
        overlay.send("video", BLACK, 1 * SECOND)
        overlay.step()
        overlay.send("detections", {"objects": [{"label": "cat", "score": 0.9, "box": [20, 40, 100, 80]}]}, 1 * SECOND)
        for second in 2, 3, 20:
            overlay.send("video", BLACK, second * SECOND)
        overlay.step()

    frames = overlay.sent("marked_video")
    assert [bag.timestamp_ns / SECOND for bag in frames] == [1, 2, 3, 20]
    before, first, second, stale = (bag.pixels[..., :3].any(axis=2) for bag in frames)
    assert not before.any() and not stale.any() and (first == second).all()
    assert np.flatnonzero(first[60]).tolist() == [20, 21, 99, 100]
    assert first[20:40].any()  # the label
