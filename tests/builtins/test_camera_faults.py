"""Network cameras as they really are: wrong clocks, bursts, lost packets, loose formats and newer logins."""

import contextlib
import random
import time

import numpy
from test_camera_network import COLLECTOR, Port, collected, jpeg, stop, wait_received, watch

from support.desk import wait_for
from support.footage import ffmpeg, kept_frames, number_of
from support.ip_camera import IpCamera, frames_of, self_signed

SECOND = 10**9


def warnings_of(desk, node):
    return [r["message"] for r in desk.records("cams") if r.get("node") == node and r["level"] in ("warn", "error")]


def test_whatever_a_clock_does_stamps_stay_near_arrival_and_a_warning_names_it(desk):
    dice = random.Random(1)
    cases = {  # frames a second, the video's clock and the audio's
        "slow": (25, lambda t: t * 0.7, float),
        "fast": (10, lambda t: t * 10, lambda t: t * 10),
        "frozen": (60, lambda t: 0, float),
        "erratic": (2, lambda t: dice.uniform(0, 1000), float),
        "audio": (10, float, lambda t: t * 0.5),
    }
    with contextlib.ExitStack() as stack:
        cameras = {n: stack.enter_context(IpCamera(fps=f, clock=c, audio_clock=a)) for n, (f, c, a) in cases.items()}
        run = watch(desk, {name: ({"device_id": c.url}, "encoded_video", "audio") for name, c in cameras.items()})
        for name in cases:
            words = f"the clock of the camera's {'audio' if name == 'audio' else 'video'}"
            wait_for(lambda name=name, words=words: words in "".join(warnings_of(desk, name)), f"{name}'s warning")
        settled = time.monotonic()
        wait_for(lambda: time.monotonic() > settled + 3, "some seconds on arrival")
        stop(run)
    for name, camera in cameras.items():
        bags = collected(run.project, f"{name}/encoded_video")
        assert all(numpy.diff([bag.timestamp_ns for bag in bags]) > 0), name
        pairs = zip(bags, camera.sent, strict=False)
        errors = [bag.timestamp_ns / SECOND - sent for bag, sent in pairs if sent > settled]
        assert abs(numpy.median(errors)) < 0.4, name
        blocks = collected(run.project, f"{name}/audio")[-50:]
        assert abs(numpy.median([b.arrival_ns - b.first_sample_timestamp_ns for b in blocks])) < 0.5 * SECOND, name


def test_an_opening_burst_overflows_no_link_and_keeps_its_spacing(desk):
    slow_start = "@node\nclass Model:\n    def setup(self, ctx):\n        time.sleep(1.5)\n        ctx.finish()\n"
    with IpCamera(audio_clock=float, backlog=2) as camera:
        wiring = f"""
            camera = b.add(CameraSource, name="camera", config={{"device_id": {camera.url!r}}})
            opus, collector = b.add(OpusEncoder, name="opus"), b.add(Collector)
            b.add(Model)
            b.connect(camera.output("audio"), opus.input("audio"))
            b.connect(opus.output("encoded_audio"), collector.input("bags"))
            b.connect(camera.output("encoded_video"), collector.input("bags"))
        """
        run = desk.launch("cams", wiring, COLLECTOR + slow_start + "    def process(self, ctx): ...", settle=False)
        wait_received(desk, 45)
        assert [link["metrics"]["dropped"] for link in desk.graph("cams")["links"]] == [0, 0, 0]
        stop(run)
    video = numpy.array([bag.timestamp_ns for bag in collected(run.project, "camera/encoded_video")]) / SECOND
    audio = numpy.array([bag.timestamp_ns for bag in collected(run.project, "opus/encoded_audio")]) / SECOND
    assert abs(numpy.median(numpy.diff(video[:20])) - 0.1) < 0.005
    assert abs(numpy.median(numpy.diff(audio[:100])) - 0.02) < 0.002
    assert abs(audio[0] - video[0]) < 0.5 and video[0] < camera.sent[10]


def test_a_slow_camera_gives_its_first_frame_as_soon_as_it_is_whole(desk):
    # It never sends a third frame. FFmpeg knows that the first has ended when the second begins.
    with IpCamera(fps=1, audio_clock=float, loses=lambda frame, _: frame > 1) as camera:
        run = watch(desk, {"camera": ({"device_id": camera.url}, "video")})
        wait_received(desk, 1)
        stop(run)
    (frame,) = kept_frames(run.project)["camera"]
    assert frame.timestamp_ns / SECOND < camera.sent[1] - 0.3


def test_lost_packets_are_counted_once_over_udp_and_tcp(desk):
    def loses(frame, part):
        return frame == 25 or (frame, part) in ((10, 3), (40, 4))

    with IpCamera(fps=25, loses=loses) as camera:
        config = {"device_id": camera.url, "transport": "udp"}
        cameras = {"shown": (config, "video"), "saved": (config, "encoded_video")}
        run = watch(desk, cameras | {"tcp": ({"device_id": camera.url}, "video")})
        wait_received(desk, 70)
        nodes = desk.nodes("cams")
        assert [nodes[name]["metrics"]["lost_at_source"] for name in ("shown", "saved", "tcp")] == [3, 3, 3]
        assert "the network lost part of it" in warnings_of(desk, "saved")[0]
        findings = desk.ask("diagnose", "--json", status=None)["findings"]
        assert {f["node"] for f in findings if f["code"] == "lost_at_source"} == {"shown", "saved", "tcp"}
        stop(run)


def test_rtsps_plays_and_a_digest_that_ffmpeg_lacks_is_named(desk):
    with IpCamera(fps=25, tls=self_signed(desk.folder)) as secured, IpCamera(digests=["MD5", "SHA-256"]) as strict:
        cameras = {"secured": ({"device_id": secured.url}, "video"), "strict": ({"device_id": strict.url},)}
        run = watch(desk, cameras, settle=False)
        desk.wait_reason("cams", "strict", "it asks for a SHA-256 digest")
        wait_received(desk, 12)
        stop(run)
    assert kept_frames(run.project)["secured"][0].pixels.shape == (96, 160, 4)


def test_a_pps_that_changes_keeps_one_file_which_decodes_exactly(desk):
    fine, coarse = frames_of("-qp 20"), frames_of("-qp 35")
    assert fine[0][0] == coarse[0][0] and fine[0][1] != coarse[0][1]
    # The second group has its PPS alone, and the third has no parameter sets at all.
    groups = [*fine, coarse[0][1:], *coarse[1:], coarse[0][2:], *coarse[1:]]
    with IpCamera(fps=25, frames=groups) as camera:
        wiring = f"""
            camera = b.add(CameraSource, config={{"device_id": {camera.url!r}}})
            sink = b.add(Mp4Sink, config={{"path": "a.mp4"}})
            b.connect(camera.output("encoded_video"), sink.input("tracks"))
        """
        run = desk.launch("cams", wiring)
        wait_received(desk, 45)
        stop(run)
    (file,) = run.project.glob("*.mp4")
    sent = b"".join(b"\0\0\0\1" + unit for frame in groups + fine for unit in frame)
    pictures = "-vsync passthrough -frames:v 40 -f rawvideo -"
    assert ffmpeg("-i", file, pictures) == ffmpeg("-f h264 -i -", pictures, data=sent)


def test_mjpeg_plays_however_its_parts_are_framed(desk):
    parts = {
        "after": b"Content-Type: image/jpeg\r\n\r\n%s\r\n--cut\r\n",
        "undashed": b"cut\r\nContent-Type: image/jpeg\r\n\r\n%s\r\n",
        "bare": b"%s",
    }

    def serve(port, connection):
        part = parts[connection.recv(4096).decode().split()[1][1:]]
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=cut\r\n\r\n")
        for number in range(10**6):
            connection.sendall(part % jpeg(number))
            time.sleep(0.03)

    with Port(serve) as port:
        home = f"http://127.0.0.1:{port.turn_on().number}"
        run = watch(desk, {name: ({"device_id": f"{home}/{name}"}, "video") for name in parts})
        wait_received(desk, 10)
        stop(run)
    for name in parts:
        assert [number_of(frame) for frame in kept_frames(run.project)[name][:10]] == [*range(10)], name
