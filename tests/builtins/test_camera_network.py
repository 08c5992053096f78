"""CameraSource on URLs: GStreamer's RTSP server, and MJPEG over HTTP. Everything is on 127.0.0.1."""

import contextlib
import io
import itertools
import os
import pickle
import select
import socket
import socketserver
import ssl
import subprocess
import threading
import time
from types import SimpleNamespace

import numpy
import pytest
from PIL import Image

from support.desk import REPOSITORY, next_line, wait_for
from support.footage import KEEPER, encode, ffmpeg, kept_frames, number_of, numbered
from support.ip_camera import self_signed

PASSWORD = "p@ss/w#rd?9"
FRAME_NS = 40_000_000

COLLECTOR = """
import pickle

@node
class Collector:
    @node.input(delivery_profile="lossless")
    def bags(self): ...

    def process(self, ctx):
        bag, source = ctx.inputs.read_from_inbound_link("bags")
        if bag is not None:
            with open("bags.pickle", "ab") as file:
                pickle.dump(("/".join(source.split("/")[-2:]), dict(bag, arrival_ns=clock.monotonic_now_ns())), file)
"""


@pytest.fixture(scope="module")
def rtsp(tmp_path_factory):
    """The server's port. Each film is a minute of frames 0 to 49, again and again."""
    folder = tmp_path_factory.mktemp("films")
    films = {
        "h264": "-c:v libx264 -g 10 -bf 0",
        "h265": "-c:v libx265 -x265-params log-level=none:keyint=10:bframes=0:open-gop=0",
        "reordered": "-c:v libx264 -g 10 -bf 2 -b_strategy 0",
        "gappy": r"-c:v libx264 -g 10 -bf 0 -vf select=not(between(n\,15\,17)) -fps_mode passthrough",
        "one_sync": "-c:v libx264 -g 50 -bf 0 -bsf:v filter_units=remove_types=6",
    }
    mounts = []
    for name, options in films.items():
        once = encode(folder / f"{name}.mp4", numbered(50), f"-pix_fmt yuv420p -sc_threshold 0 {options}")
        ffmpeg("-stream_loop", "0" if name == "gappy" else "29", "-i", once, "-c copy", folder / f"{name}.mkv")
        payloader = "rtph265pay" if name == "h265" else "rtph264pay"
        mounts.append(f"/{name}=filesrc location={folder / name}.mkv ! matroskademux ! {payloader} name=pay0")
    mounts[0] += " audiotestsrc freq=400 samplesperbuffer=160 ! audio/x-raw,rate=8000,channels=1 ! alawenc"
    mounts[0] += " ! rtppcmapay name=pay1"

    command = ["/usr/bin/python3", "-I", REPOSITORY / "tests/support/rtsp_server.py", f"admin:{PASSWORD}", *mounts]
    env = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=env) as server:
        try:
            yield int(next_line(server.stdout, 60))
        finally:
            server.kill()


def url(port, path, password=PASSWORD):
    return f"rtsp://admin:{password}@127.0.0.1:{port}/{path}"


class Port(socketserver.ThreadingTCPServer):
    """A port that refuses connections until `turn_on`, and then gives each to `serve(port, connection)`."""

    def __init__(self, serve):
        super().__init__(("127.0.0.1", 0), None, bind_and_activate=False)
        self.server_bind()
        self.number, self.serve = self.server_address[1], serve
        self.is_on = self.is_silent = False
        self.connections = 0

    def turn_on(self):
        self.server_activate()
        self.is_on = True
        threading.Thread(target=self.serve_forever, args=[0.05]).start()
        return self

    def finish_request(self, request, client_address):
        self.connections += 1
        with contextlib.suppress(ConnectionError):
            self.serve(self, request)

    def __exit__(self, *args):
        if self.is_on:
            self.is_on = False
            self.shutdown()
        self.server_close()


def cable_to(target):
    def serve(port, near):
        with socket.create_connection(("127.0.0.1", target)) as far:
            while port.is_on:
                for end in select.select([near, far], [], [], 0.05)[0]:
                    if not (data := end.recv(65536)):
                        return
                    if not port.is_silent:
                        (far if end is near else near).sendall(data)

    return serve


def jpeg(number):
    file = io.BytesIO()
    Image.fromarray(numbered(50)[number % 50].astype("u1")).save(file, "JPEG")
    return file.getvalue()


def web_camera(port, connection):
    request = connection.recv(65536).decode()
    path = request.split()[1]
    documents = {
        "/page": b"<html>" + b"Welcome. " * 500,
        "/snapshot": jpeg(0),
        "/list.m3u8": b"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n/segment.ts\n",
    }
    port.paths = [*getattr(port, "paths", []), path]
    if path in documents:
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(documents[path]), documents[path]))
    elif path in getattr(port, "streams", ()):
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n" + port.streams[path])
        connection.recv(1)  # the stream never ends
    elif "Authorization: Basic YWRtaW46cEBzcy93I3JkPzk=" not in request:
        connection.sendall(b'HTTP/1.0 401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"\r\n\r\n')
    else:
        connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=next\r\n\r\n")
        for number in itertools.takewhile(lambda _: port.is_on, itertools.count()):
            data = b"damaged" if number == 8 else jpeg(number)
            part = b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n"
            connection.sendall(part % (len(data), data))
            time.sleep(0.03)


def watch(desk, cameras, **options):
    """`cameras` has each one's config, and the outputs to keep."""
    wiring = f"""
        keeper, collector = b.add(Keeper), b.add(Collector)
        for name, (config, *ports) in {cameras!r}.items():
            camera = b.add(CameraSource, name=name, config={{"stall_timeout_seconds": 30}} | config)
            for port in ports:
                b.connect(camera.output(port), keeper.input("video") if port == "video" else collector.input("bags"))
    """
    return desk.launch("cams", wiring, KEEPER + COLLECTOR, **options)


def wait_received(desk, count):
    wait_for(
        lambda: min((link["metrics"]["received"] for link in desk.graph("cams")["links"]), default=0) >= count,
        "the bags",
    )


def stop(run):
    run.terminate()
    run.wait(20)
    assert "killed" not in run.transcript.read_text()


def collected(project, output):
    bags = []
    with (project / "bags.pickle").open("rb") as file:
        while file.peek(1):
            source, bag = pickle.load(file)
            bags += [SimpleNamespace(**bag)] * (source == output)
    return bags


def numbers_in(bags):
    demuxer = bags[0].codec.replace("h265", "hevc")
    grey = ffmpeg(f"-f {demuxer} -i - -f rawvideo -pix_fmt gray -", data=b"".join(bag.bitstream for bag in bags))
    return [round((level - 10) / 4) for level in numpy.frombuffer(grey, "u1").reshape(-1, 64 * 48).mean(1)]


def count_skipped(numbers):
    """Of the frames up to the last of these. A film's numbers start again at 50."""
    return sum((after - before - 1) % 50 for before, after in itertools.pairwise([-1, *numbers]))


def test_rtsp_gives_frames_the_cameras_own_video_and_audio(desk, rtsp):
    cameras = {
        name: ({"device_id": url(rtsp, name)}, "video", "encoded_video") for name in ("h264", "h265", "reordered")
    }
    cameras["h264"] += ("audio",)
    cameras["small"] = ({"device_id": url(rtsp, "h264"), "max_width": 32, "fps": 12.5}, "video")
    run = watch(desk, cameras)
    wait_received(desk, 22)
    lost = {name: node["metrics"]["lost_at_source"] for name, node in desk.nodes("cams").items()}
    stop(run)
    kept = kept_frames(run.project)

    for name, codec in ("h264", "h264"), ("h265", "h265"), ("reordered", "h264"):
        bags, frames = collected(run.project, f"{name}/encoded_video"), kept[name]
        assert [bag.sequence_index for bag in bags] == list(range(len(bags)))
        assert [(bag.is_sync_point, bag.group_index) for bag in bags[:21]] == [
            (n % 10 == 0, n // 10) for n in range(21)
        ]
        assert {(bag.codec, bag.width, bag.height) for bag in bags} == {(codec, 64, 48)}
        assert all(numpy.diff([getattr(bag, "decode_timestamp_ns", bag.timestamp_ns) for bag in bags]) > 0), name
        # The second group plays by itself, though the camera sent its parameter sets only once.
        assert numbers_in(bags[10:20]) == [*range(10, 20)]

        # A machine that is too busy loses frames, but then says so, and those that come are still right.
        stamps, numbers = sorted(bag.timestamp_ns for bag in bags), [number_of(frame) for frame in frames[:22]]
        assert count_skipped(numbers) <= lost[name]
        early = [frame for frame in frames if frame.timestamp_ns <= stamps[19]]
        assert [frame.timestamp_ns for frame in early] == [stamps[number_of(frame)] for frame in early]
        assert len(early) >= 20 - lost[name]
        assert numpy.median(numpy.diff(stamps)) == pytest.approx(FRAME_NS, rel=0.06)
        assert all(bag.timestamp_ns < bag.arrival_ns + 10**9 + 3 * FRAME_NS for bag in bags)

    assert {frame.pixels.shape for frame in kept["small"]} == {(24, 32, 4)}
    assert numpy.median(numpy.diff([frame.timestamp_ns for frame in kept["small"]])) > 1.8 * FRAME_NS
    blocks = collected(run.project, "h264/audio")
    assert {(block.sample_rate, block.channels, block.dtype) for block in blocks} == {(8000, 1, "i16")}
    audio = numpy.frombuffer(b"".join(block.samples for block in blocks), "<i2")[:2000]
    assert abs(numpy.fft.rfft(audio)).argmax() * 4 == 400
    assert (
        abs(blocks[0].first_sample_timestamp_ns - collected(run.project, "h264/encoded_video")[0].timestamp_ns)
        < 2 * 10**9
    )


def test_nothing_is_decoded_until_a_reader_comes_and_gaps_are_counted(desk, rtsp):
    run = watch(desk, {name: ({"device_id": url(rtsp, name)}, "encoded_video") for name in ("one_sync", "gappy")})
    wait_received(desk, 25)
    nodes = desk.nodes("cams")
    assert (nodes["one_sync"]["metrics"]["process_calls"], nodes["one_sync"]["metrics"]["lost_at_source"]) == (0, 0)
    desk.wait_logged("cams", "lost 3 frames: the camera or the network dropped them")

    (path,) = desk.call("exchange", "--channel", "cams/one_sync/video", "--attach", "--out", "frames").stdout.split()
    pixels = numpy.asarray(Image.open(desk.folder / path))[:, :, :3]
    assert pixels.shape == (48, 64, 3) and pixels.std() < 2
    stop(run)


def test_a_reader_that_stalls_costs_frames_but_no_encoded_video(desk, rtsp):
    run = watch(desk, {"camera": ({"device_id": url(rtsp, "h265")}, "video", "encoded_video")})
    wait_received(desk, 1)
    with desk.suspended(desk.nodes("cams")["keeper"]["pid"]):
        desk.wait_logged("cams", "is slower than the camera")
    desk.wait_flowing("cams", "keeper", 30)

    def count_at_rest():
        """Some frames and all that was lost before the last of them. Nothing, while losses go on."""
        before = desk.nodes("cams")["camera"]["metrics"]
        count = before["sent_bags_by_output_port"]["video"] + 5  # past any that is being decoded
        wait_for(lambda: desk.link("cams", "keeper")["metrics"]["received"] >= count, "later frames")
        lost = desk.nodes("cams")["camera"]["metrics"]["lost_at_source"]
        return lost == before["lost_at_source"] and (count, lost)

    count, lost = wait_for(count_at_rest, "an end of the losses")
    stop(run)

    stamps = [bag.timestamp_ns for bag in collected(run.project, "camera/encoded_video")]
    frames = [frame for frame in kept_frames(run.project)["camera"][:count] if frame.timestamp_ns in stamps]
    places = [stamps.index(frame.timestamp_ns) for frame in frames]
    assert [number_of(frame) for frame in frames] == [place % 50 for place in places]
    assert places[-1] + 1 - len(places) == lost > 0


def test_a_camera_that_is_off_or_goes_silent_is_retried(desk, rtsp):
    with Port(cable_to(rtsp)) as port:
        config = {"device_id": url(port.number, "h264"), "stall_timeout_seconds": 1.5}
        run = watch(desk, {"camera": (config, "video")}, settle=False)
        desk.wait_reason("cams", "camera", f"rtsp://127.0.0.1:{port.number}: the connection was refused")
        wait_for(lambda: desk.nodes("cams")["camera"]["restarts"] >= 2, "the retries")
        port.turn_on()
        desk.wait_flowing("cams", "keeper")

        port.is_silent = True
        desk.wait_logged("cams", "sent no picture for 1.5 s")
        desk.wait_reason("cams", "camera", "did not answer in 1.5 s")
        port.is_silent = False
        desk.call("restart", "cams", "camera", status=None)
        desk.wait_running("cams")
        desk.wait_flowing("cams", "keeper")
        stop(run)
    assert all(numpy.diff([frame.timestamp_ns for frame in kept_frames(run.project)["camera"]]) > 0)


def test_a_stop_does_not_wait_for_a_camera_that_hangs(desk, rtsp):
    with Port(cable_to(rtsp)) as mute, Port(cable_to(rtsp)) as fading:
        mute.is_silent = True
        config = {"device_id": url(fading.turn_on().number, "h264"), "stall_timeout_seconds": 3600}
        run = watch(desk, {"camera": (config, "video")})
        wait_received(desk, 1)
        fading.is_silent = True
        stop(run)

        run = watch(desk, {"camera": (config | {"device_id": url(mute.turn_on().number, "h264")},)}, settle=False)
        wait_for(lambda: mute.connections, "the connection")
        stop(run)
        assert " error " not in run.transcript.read_text()


def test_http_gives_mjpeg_stamped_on_arrival(desk):
    with Port(web_camera) as port, Port(web_camera) as proxy:
        desk.env.update(http_proxy=f"http://127.0.0.1:{proxy.number}", no_proxy="")
        config = {"device_id": f"http://admin:{PASSWORD}@127.0.0.1:{port.turn_on().number}/live"}
        before = time.monotonic_ns()
        run = watch(desk, {"camera": (config, "video", "encoded_video", "audio")})
        desk.wait_flowing("cams", "keeper", 12)
        desk.wait_logged("cams", "encoded_video stays silent, as the camera sends mjpeg")
        desk.wait_logged("cams", "audio stays silent: the camera sends no sound")
        lost = desk.nodes("cams")["camera"]["metrics"]["lost_at_source"]
        stop(run)
    frames = kept_frames(run.project)["camera"]
    numbers = [number_of(frame) for frame in frames[:12]]
    assert 8 not in numbers and 1 <= count_skipped(numbers) <= lost  # the damaged one, and any that a busy machine lost
    assert all(before < frame.timestamp_ns < frame.arrival_ns + 10**6 for frame in frames)


def test_http_gives_annex_b_from_any_container(desk):
    film = encode(desk.folder / "film.mp4", numbered(50), "-pix_fmt yuv420p -g 10 -bf 0 -sc_threshold 0 -qp 0")
    with Port(web_camera) as port:
        formats = {"flv": "flv", "mp4": "mp4 -movflags frag_keyframe+empty_moov", "ts": "mpegts"}
        port.streams = {f"/{n}": ffmpeg("-stream_loop 19 -i", film, f"-c copy -f {f} -") for n, f in formats.items()}
        base = f"http://127.0.0.1:{port.turn_on().number}"
        run = watch(desk, {name: ({"device_id": f"{base}/{name}"}, "encoded_video") for name in formats})
        wait_received(desk, 20)
        stop(run)
    for name in formats:
        assert numbers_in(collected(run.project, f"{name}/encoded_video")[10:20]) == [*range(10, 20)], name


def test_https_takes_a_cameras_own_certificate_and_gaps_in_audio_are_counted(desk):
    sources = "-f lavfi -i color=s=64x48:d=12 -f lavfi -i sine=r=8000:d=12:samples_per_frame=160"
    film = ffmpeg(sources, r"-af aselect=not(between(n\,10\,12)) -c:v libx264 -bf 0 -c:a pcm_alaw -f matroska -")
    tls = self_signed(desk.folder)

    def serve(port, connection):
        with contextlib.suppress(ssl.SSLError), tls.wrap_socket(connection, server_side=True) as secured:
            web_camera(port, secured)

    with Port(serve) as port, Port(web_camera) as proxy:
        desk.env.update(http_proxy=f"http://127.0.0.1:{proxy.number}", no_proxy="")
        port.streams = {"/live": film}
        run = watch(desk, {"camera": ({"device_id": f"https://127.0.0.1:{port.turn_on().number}/live"}, "audio")})
        desk.wait_logged("cams", "lost 3 sound packets: the camera or the network dropped them")
        wait_received(desk, 50)
        assert desk.nodes("cams")["camera"]["metrics"]["lost_at_source"] == 3
        stop(run)


def test_a_wrong_url_says_why_and_shows_no_password(desk, rtsp):
    with Port(web_camera) as port:
        web = f"127.0.0.1:{port.turn_on().number}"
        cases = [
            (url(rtsp, "h264", "hunter/2"), "refused the user or the password"),
            (url(rtsp, "nothing"), "no stream at that path"),
            (f"http://admin:hunter3@{web}/live?pwd=hunter4", "refused the user or the password"),
            (f"http://{web}/user=admin_password=hunter5_channel=1", "refused the user or the password"),
            (f"http://{web}/page", "not a camera's stream"),
            (f"http://{web}/list.m3u8", "not a camera's stream"),
            (f"http://{web}/snapshot", "one picture or file"),
        ]
        run = watch(desk, {f"c{n}": ({"device_id": case[0]},) for n, case in enumerate(cases)}, settle=False)
        for number, (_, words) in enumerate(cases):
            desk.wait_reason("cams", f"c{number}", words)
        shown = desk.call("graph").stdout
        stop(run)
    assert "/segment.ts" not in port.paths
    shown += run.transcript.read_text() + "".join(file.read_text() for file in run.project.glob(".streamlib/logs/*"))
    assert "hunter" not in shown and "w#rd" not in shown and "w%23rd" not in shown


def test_a_config_that_can_never_work_refuses_the_load(desk):
    cases = [
        ({"device_id": "file:///film.mp4"}, "video", "starts with rtsp://"),
        ({"device_id": "me:hunter2@127.0.0.1/live"}, "video", "starts with rtsp://"),
        ({"device_id": "rtsp://me:hunter2@/live"}, "video", "has no host"),
        ({"device_id": "rtsp://127.0.0.1/live\r\nX: y"}, "video", "a space or a line break"),
        ({"device_id": "rtsp://127.0.0.1/live", "format": "nv12"}, "video", "format is for V4L2"),
        ({}, "encoded_video", "H264Encoder"),
        ({}, "audio", "MicrophoneSource"),
    ]
    for config, port, words in cases:
        wiring = f"b.connect(b.add(CameraSource, config={config!r}).output({port!r}), b.add(Drain).input('inp'))"
        refusal = desk.refusal("run", cwd=desk.write_project("wrong", wiring))
        assert words in refusal and "hunter2" not in refusal
