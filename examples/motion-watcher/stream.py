"""Watches a picture for motion. Set MOTION_VIDEO to a video file to watch that in place of the test pattern."""

import os

from nodes.motion_detector import MotionDetector

from tatolab.stream import DisplayWindow, FileSource, StreamBuilder, TestPatternSource, stream


@stream
def motion_watcher(b: StreamBuilder) -> None:
    if video := os.environ.get("MOTION_VIDEO"):
        camera = b.add(FileSource, name="camera", config={"path": video, "loop": True})
    else:
        camera = b.add(TestPatternSource, name="camera", config={"pattern": "motion"})
    detector = b.add(MotionDetector, name="detector")
    window = b.add(DisplayWindow, config={"title": "Motion watcher"})

    b.connect(camera.output("video"), detector.input("video"))
    b.connect(camera.output("video"), window.input("video"))
    b.expose(detector.output("motion"))
