"""A doorbell: marks whatever moves in a camera's picture, shows it live, and saves a clip of each visit in clips/.

DOORBELL_VIDEO   A camera's URL or device, a video file, or `pattern`. By default a USB camera, else the pattern.
DOORBELL_AUDIO   `camera` for that source's own, an ALSA device such as `default`, or `none`. By default a network
                 camera's own, else none.
DOORBELL_TOKEN   The live view's password. By default there is a new one in the log at each start.
"""

import os
import re
from pathlib import Path

from nodes.announcer import Announcer
from nodes.visitor_detector import VisitorDetector

from tatolab.stream import (
    AacEncoder,
    CameraSource,
    FileSource,
    H264Encoder,
    MicrophoneSource,
    Mp4Sink,
    StreamBuilder,
    TestPatternSource,
    WebViewer,
    stream,
)

RECORDER = {
    "path": "clips/%Y-%m-%d_%H-%M-%S.mp4",
    "pre_roll_seconds": 2,
    "segment_seconds": 600,  # for a visit that never ends, as in a storm
    "keep_seconds": 30 * 24 * 3600,
    "keep_bytes": 10 * 10**9,
}


@stream
def doorbell(b: StreamBuilder) -> None:
    source = os.environ.get("DOORBELL_VIDEO") or str(min(Path("/dev/v4l/by-id").glob("*"), default="pattern"))
    quiet_seconds = 5.0
    if source == "pattern":
        camera = b.add(TestPatternSource, name="camera", config={"pattern": "motion"})
        quiet_seconds = 1.0  # its shape rests for only 2 s
    elif re.search(r"://|:.*@|^/dev/(video|v4l/)", source):
        camera = b.add(CameraSource, name="camera", config={"device_id": source})
    else:
        camera = b.add(FileSource, name="camera", config={"path": source})

    detector = b.add(VisitorDetector, name="detector", config={"quiet_seconds": quiet_seconds})
    encoder = b.add(H264Encoder, name="encoder", config={"keyframe_interval_seconds": 1})
    recorder = b.add(Mp4Sink, name="recorder", config=RECORDER)
    token = os.environ.get("DOORBELL_TOKEN")
    viewer = b.add(WebViewer, name="viewer", config={"token": token} if token else {})

    b.connect(camera.output("video"), detector.input("video"))
    b.connect(detector.output("marked_video"), viewer.input("video"))
    b.connect(detector.output("marked_video"), encoder.input("video"))
    b.connect(encoder.output("encoded_video"), recorder.input("tracks"))
    b.connect(detector.output("visit"), recorder.input("record"))
    b.connect(recorder.output("clips"), b.add(Announcer).input("clips"))
    b.expose(detector.output("marked_video"))
    b.expose(recorder.output("clips"))

    audio = os.environ.get("DOORBELL_AUDIO") or ("camera" if "://" in source else "none")
    if audio != "none":
        microphone = (
            camera if audio == "camera" else b.add(MicrophoneSource, name="microphone", config={"device_id": audio})
        )
        aac = b.add(AacEncoder, name="aac")
        b.connect(microphone.output("audio"), aac.input("audio"))
        b.connect(aac.output("encoded_audio"), recorder.input("tracks"))
