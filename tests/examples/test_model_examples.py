"""examples/detector and examples/transcriber as they ship, but with each one's stand-in for its model."""

import json
import shutil
import threading
import wave
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy
import pytest

from support.desk import REPOSITORY, wait_for
from support.footage import encode, ffmpeg

WIDTH, HEIGHT = 160, 120


def copy_example(desk, name):
    project = shutil.copytree(REPOSITORY / "examples" / name, desk.folder / name, ignore=shutil.ignore_patterns(".*"))
    shutil.copy(project / "stand_in/transformers.py", project)
    return project


def film_a_spot(desk, level, count):
    images = numpy.zeros((count, HEIGHT, WIDTH, 3))
    images[:, 40:80, 20:100] = level
    desk.env["DETECTOR_VIDEO"] = str(encode(desk.folder / "spot.mp4", images, "-c:v libx264 -pix_fmt yuv420p"))


def test_the_detectors_clip_has_every_frame_and_the_box(desk):
    project = copy_example(desk, "detector")
    film_a_spot(desk, 255, 50)
    desk.env["DETECTOR_CLIP"] = "marked.mp4"
    desk.call("run", "--strict", "--set", "camera.realtime=false", cwd=project)

    clip = ffmpeg("-i", project / "marked.mp4", "-f rawvideo -pix_fmt rgb24 -")
    frames = numpy.frombuffer(clip, "u1").reshape(-1, HEIGHT, WIDTH, 3)
    assert len(frames) == 50
    drawn = numpy.ptp(frames, axis=3) > 60  # nothing else has a colour
    assert drawn[3:].any(axis=(1, 2)).all()  # the overlay gets no further ahead of the detector than this
    rows, columns = numpy.nonzero(drawn[-1])
    assert numpy.allclose([columns.min(), columns.max(), rows.max()], [20, 100, 80], atol=3)


def test_the_detectors_model_stays_loaded_through_a_new_threshold_and_a_save(desk):
    project = copy_example(desk, "detector")
    film_a_spot(desk, 153, 5)  # scores 0.6

    def labels():
        # The first bags may be of a call that began before the last command.
        answer = desk.ask("tap", "detector/detector/detections", "--count", 3, "--window", 30, "--decode")
        return [found["label"] for found in answer["bags"][2]["bag"]["objects"]]

    desk.background("dev", "--set", "camera.loop=true", cwd=project)
    wait_for(lambda: "detector" in desk.streams(), "the load")
    desk.wait_running("detector")
    before = desk.nodes("detector")
    assert labels() == []
    desk.call("set", "detector", "detector.threshold=0.5")
    desk.wait_flowing("detector", "detector")
    assert labels() == ["spot"]

    overlay = project / "nodes/overlay.py"
    overlay.write_text(overlay.read_text().replace("width=2", "width=4"))
    wait_for(lambda: desk.nodes("detector")["overlay"].get("pid") != before["overlay"]["pid"], "the reload")
    desk.wait_running("detector")
    assert desk.nodes("detector")["detector"]["pid"] == before["detector"]["pid"]
    assert labels() == ["spot"]


@pytest.fixture
def endpoint():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posted = []
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        yield server
        server.shutdown()


def test_the_transcriber_posts_every_sentence_of_a_file_that_ends_in_one(desk, endpoint):
    project = copy_example(desk, "transcriber")
    rate = 44_100
    second = numpy.arange(rate) / rate
    tones = [numpy.sin(2 * numpy.pi * hertz * second) for hertz in (0, 300, 0, 500, 0, 700)]
    with wave.open(str(project / "talk.wav"), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((numpy.concatenate(tones) * 10_000).astype("<i2").tobytes())
    desk.env.update(TRANSCRIBER_AUDIO="talk.wav", TRANSCRIBER_URL=f"http://127.0.0.1:{endpoint.server_port}/")
    desk.env["no_proxy"] = "127.0.0.1"
    desk.call("run", "--strict", cwd=project)

    sentences = sorted(endpoint.posted, key=lambda sentence: sentence["start_s"])
    assert [sentence["text"] for sentence in sentences] == ["300 Hz", "500 Hz", "700 Hz"]
    spans = [(sentence["start_s"], sentence["end_s"]) for sentence in sentences]
    assert numpy.allclose(spans, [(0.7, 2.6), (2.7, 4.6), (4.7, 6)], atol=0.05)
