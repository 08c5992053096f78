from stream import Turns

from tatolab.stream.testing import NodeHarness


def test_only_a_change_of_direction_is_logged():
    with NodeHarness(Turns) as turns:
        for yaw_rate in 0.1, 0.9, -0.2, -0.7, 0.3:
            turns.send("motion", {"yaw_rate": yaw_rate})
        turns.step()
    assert [record.attrs["direction"] for record in turns.logs] == ["left", "right", "left"]
