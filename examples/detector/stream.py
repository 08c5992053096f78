"""Finds objects in a video with a model that runs at its own pace, and draws them on every frame.

It uses the first USB camera, and shows a window. DETECTOR_VIDEO picks another source: a video file, or a camera's URL
or device. DETECTOR_CLIP names an MP4 file to write in place of the window.
"""

import os

from nodes.detector import Detector
from nodes.overlay import Overlay

from tatolab.stream import CameraSource, DisplayWindow, FileSource, H264Encoder, Mp4Sink, StreamBuilder, stream


@stream
def detector(b: StreamBuilder) -> None:
    source = os.environ.get("DETECTOR_VIDEO")
    if not source:
        camera = b.add(CameraSource, name="camera")
    elif "://" in source or source.startswith(("/dev/video", "/dev/v4l/")):
        camera = b.add(CameraSource, name="camera", config={"device_id": source})
    else:
        camera = b.add(FileSource, name="camera", config={"path": source})

    model, overlay = b.add(Detector, name="detector"), b.add(Overlay, name="overlay")
    b.connect(camera.output("video"), model.input("video"))
    b.connect(camera.output("video"), overlay.input("video"))
    b.connect(model.output("detections"), overlay.input("detections"))
    b.expose(model.output("detections"))

    if clip := os.environ.get("DETECTOR_CLIP"):
        encoder, recorder = b.add(H264Encoder, name="encoder"), b.add(Mp4Sink, name="recorder", config={"path": clip})
        b.connect(overlay.output("marked_video"), encoder.input("video"))
        b.connect(encoder.output("encoded_video"), recorder.input("tracks"))
    else:
        window = b.add(DisplayWindow, name="window", config={"title": "Detector"})
        b.connect(overlay.output("marked_video"), window.input("video"))
