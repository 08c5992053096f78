"""Watches a picture for motion: a USB camera's if one is plugged in, else a test pattern.

MOTION_VIDEO picks another source: a video file, a camera's URL or device, or `pattern`.
MOTION_TINT=1 shows the motion on the picture, with a GPU effect.
"""

import glob
import os

from nodes.motion_detector import MotionDetector
from nodes.motion_tint import MotionTint

from tatolab.stream import CameraSource, DisplayWindow, FileSource, StreamBuilder, TestPatternSource, stream


def pick_source(video: str) -> tuple[type, dict[str, object]]:
    if not video and glob.glob("/dev/v4l/by-id/*"):
        return CameraSource, {}
    if not video or video == "pattern":
        return TestPatternSource, {"pattern": "motion"}
    if "://" in video or video.startswith(("/dev/video", "/dev/v4l/")):
        return CameraSource, {"device_id": video}
    return FileSource, {"path": video, "loop": True}


@stream
def motion_watcher(b: StreamBuilder) -> None:
    source, config = pick_source(os.environ.get("MOTION_VIDEO", ""))
    camera = b.add(source, name="camera", config=config)
    detector = b.add(MotionDetector, name="detector")
    window = b.add(DisplayWindow, config={"title": "Motion watcher"})

    b.connect(camera.output("video"), detector.input("video"))
    b.expose(detector.output("motion"))

    picture = camera.output("video")
    if os.environ.get("MOTION_TINT"):
        tint = b.add(MotionTint, name="motiontint")
        b.connect(picture, tint.input("video"))
        b.connect(detector.output("motion"), tint.input("motion"))
        picture = tint.output("tinted_video")
    b.connect(picture, window.input("video"))
