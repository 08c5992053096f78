import numpy as np
from nodes.gyroscope import Gyroscope
from nodes.observer import Observer
from nodes.point_cloud import Obstacle, PointCloud

from tatolab.stream import VideoFrame
from tatolab.stream.testing import NodeHarness

MS = 1_000_000


def grey(level):
    return np.full((2, 2), level, np.uint8)


def level_of(bag):
    with VideoFrame.from_bag(bag).cpu() as pixels:
        return pixels[0, 0, 0]


def test_each_pair_of_frames_gets_the_sample_between_them():
    with NodeHarness(Observer) as observer:
        for ms in range(100):
            observer.send("gyro", {"yaw_rate": ms / 100}, ms * MS)
        for ms in 10, 43, 76:
            observer.send("left", grey(ms), ms * MS)
            observer.send("right", grey(ms + 4), (ms + 4) * MS)
        observer.step()
        assert len(observer.sent("observation")) == 2  # the last comes at the stream's end

    assert [
        (bag.timestamp_ns / MS, level_of(bag["left"]), level_of(bag["right"]), bag["yaw_rate"], bag["spread_ms"])
        for bag in observer.sent("observation")
    ] == [(10, 10, 14, 0.12, 4), (43, 43, 47, 0.45, 4), (76, 76, 80, 0.78, 4)]


def test_frames_too_far_apart_are_counted():
    with NodeHarness(Observer, {"tolerance_ms": 2}) as observer:
        observer.send("left", grey(0), 10 * MS)
        observer.send("right", grey(0), 14 * MS)
        observer.send("gyro", {"yaw_rate": 0.0}, 12 * MS)
    assert observer.sent("observation") == []
    assert [record.attrs for record in observer.logs] == [
        {"input": name, "matched": 0, "unmatched": 1} for name in ("left", "right", "gyro")
    ]


def test_the_gyroscope_sends_a_sample_at_each_tick():
    with NodeHarness(Gyroscope) as gyroscope:
        gyroscope.step()
        gyroscope.step()
    first, second = gyroscope.sent("motion")
    assert first.timestamp_ns < second.timestamp_ns
    assert -1 <= first["yaw_rate"] <= 1


def test_each_reading_of_depth_becomes_a_point():
    with NodeHarness(PointCloud, {"focal_px": 2}) as cloud:
        cloud.send("depth", np.array([[0, 4000, 0], [1000, 0, 2000]], np.uint16))
        cloud.step()
    (bag,) = cloud.sent("cloud")
    assert bag["points"].tolist() == [(0, -1, 4), (-0.5, 0.25, 1), (1, 0.5, 2)]

    with NodeHarness(Obstacle) as obstacle:
        obstacle.send("cloud", bag)
        obstacle.step()
    assert obstacle.sent("nearest") == [{"x": -0.5, "y": 0.25, "z": 1}]
