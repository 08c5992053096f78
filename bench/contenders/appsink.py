"""GStreamer's side of the `cameras` row: one Python process, with a pipeline and a reading thread for each camera.

It takes the cheapest way. Each decoder has one thread, frames are dropped before they are scaled, and scaled before
they are converted. The scaler is the default one, which interpolates where Tatolab averages.
"""

import threading
from typing import Any

import gi  # type: ignore[import-not-found]
import numpy

from bench.contenders.camera_work import HEIGHT, READER_FPS, WIDTH, ArrivalLog, camera_numbers, footage_path

gi.require_version("Gst", "1.0")
from gi.repository import Gst  # type: ignore[import-not-found]  # noqa: E402

PIPELINE = f"""
    filesrc name=source ! qtdemux ! h264parse ! avdec_h264 max-threads=1
    ! videorate drop-only=true ! video/x-raw,framerate={READER_FPS}/1
    ! videoscale ! video/x-raw,width={WIDTH},height={HEIGHT} ! videoconvert ! video/x-raw,format=RGB
    ! appsink name=sink max-buffers=1 drop=true
"""


def read(pipeline: Any, log: ArrivalLog) -> None:
    sink = pipeline.get_by_name("sink")
    while sample := sink.emit("pull-sample"):
        buffer = sample.get_buffer()
        _, mapped = buffer.map(Gst.MapFlags.READ)
        log.add(numpy.frombuffer(mapped.data, numpy.uint8).reshape(HEIGHT, WIDTH, -1).shape, buffer.pts)
        buffer.unmap(mapped)


def main() -> None:
    Gst.init(None)
    for number in camera_numbers():
        pipeline = Gst.parse_launch(PIPELINE)
        pipeline.get_by_name("source").set_property("location", footage_path())
        pipeline.set_state(Gst.State.PLAYING)
        threading.Thread(target=read, args=(pipeline, ArrivalLog(number))).start()


if __name__ == "__main__":
    main()
