"""A robot's senses: joins two cameras and a 1 kHz gyroscope into one observation for each pair of frames, and
finds the nearest obstacle in a depth camera's point cloud.

It uses the USB cameras that are plugged in, and a test pattern for each that is missing. ROBOT_LEFT and ROBOT_RIGHT
pick other sources: a camera's URL or device, or `pattern`.
"""

import glob
import os

from nodes.depth_camera import DepthCamera
from nodes.gyroscope import Gyroscope
from nodes.observer import Observer
from nodes.point_cloud import Obstacle, PointCloud

from tatolab.stream import CameraSource, StreamBuilder, TestPatternSource, stream


@stream
def robot(b: StreamBuilder) -> None:
    observer = b.add(Observer, name="observer")
    chosen = {side: os.environ.get(f"ROBOT_{side.upper()}") for side in ("left", "right")}
    taken = {os.path.realpath(source) for source in chosen.values() if source}
    spare = (
        path for path in sorted(glob.glob("/dev/v4l/by-path/*-usb-*-index0")) if os.path.realpath(path) not in taken
    )
    for side, source in chosen.items():
        source = source or next(spare, "pattern")
        if source == "pattern":
            camera = b.add(TestPatternSource, name=side, config={"width": 640, "height": 480, "pattern": "motion"})
        else:
            camera = b.add(CameraSource, name=side, config={"device_id": source, "max_width": 640, "max_height": 480})
        b.connect(camera.output("video"), observer.input(side))

    b.connect(b.add(Gyroscope, name="gyro").output("motion"), observer.input("gyro"))
    b.expose(observer.output("observation"))

    cloud, obstacle = b.add(PointCloud, name="cloud"), b.add(Obstacle, name="obstacle")
    b.connect(b.add(DepthCamera, name="depth").output("depth"), cloud.input("depth"))
    b.connect(cloud.output("cloud"), obstacle.input("cloud"))
    b.expose(obstacle.output("nearest"))
