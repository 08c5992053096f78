"""A doorbell: marks whatever moves in a camera's picture, and saves a clip of each visit in clips/.

It uses a USB camera if one is plugged in, else a test pattern. DOORBELL_VIDEO picks another source: a camera's URL or
device, a video file, or `pattern`.
"""

import os
from pathlib import Path

from nodes.announcer import Announcer
from nodes.visitor_detector import VisitorDetector

from tatolab.stream import CameraSource, FileSource, H264Encoder, Mp4Sink, StreamBuilder, TestPatternSource, stream


@stream
def doorbell(b: StreamBuilder) -> None:
    source = os.environ.get("DOORBELL_VIDEO") or str(min(Path("/dev/v4l/by-id").glob("*"), default="pattern"))
    quiet_seconds = 5.0
    if source == "pattern":
        camera = b.add(TestPatternSource, name="camera", config={"pattern": "motion"})
        quiet_seconds = 1.0  # its shape rests for only 2 s
    elif "://" in source or source.startswith(("/dev/video", "/dev/v4l/")):
        camera = b.add(CameraSource, name="camera", config={"device_id": source})
    else:
        camera = b.add(FileSource, name="camera", config={"path": source})

    detector = b.add(VisitorDetector, name="detector", config={"quiet_seconds": quiet_seconds})
    encoder = b.add(H264Encoder, name="encoder", config={"keyframe_interval_seconds": 1})
    recorder = b.add(Mp4Sink, name="recorder", config={"path": "clips/%Y-%m-%d_%H-%M-%S.mp4", "pre_roll_seconds": 2})

    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("marked_video"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), recorder.input("tracks"))
    b.connect(detector.output("visit"), recorder.input("record"))
    b.connect(recorder.output("clips"), b.add(Announcer).input("clips"))
    b.expose(detector.output("marked_video"))
    b.expose(recorder.output("clips"))
