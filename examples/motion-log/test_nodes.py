from nodes.motion_logger import MotionLogger

from tatolab.stream.testing import NodeHarness

SECOND = 1_000_000_000


def test_a_spell_of_motion_is_logged_once_with_its_length():
    with NodeHarness(MotionLogger) as logger:
        for seconds, changed in enumerate([0.0, 0.25, 0.5, 0.0, 0.0]):
            logger.send("motion", {"changed": changed, "moving": changed > 0, "timestamp_ns": seconds * SECOND})
        logger.step()
    seen, over = logger.logs
    assert (seen.message, seen.attrs["changed"]) == ("motion seen", 0.25)
    assert (over.message, over.attrs) == ("motion over", {"seconds": 2.0})
