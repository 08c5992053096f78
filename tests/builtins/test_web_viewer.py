"""WebViewer, for HTTP clients, ffmpeg and Chromium."""

import contextlib
import http.client
import io
import os
import re
import signal
import socket
from urllib.parse import urlsplit

import numpy
import pytest
from PIL import Image
from playwright.sync_api import expect

from support.browser import chromium
from support.desk import PATIENCE, Desk, wait_for
from support.footage import encode, ffmpeg, numbered
from support.network import Network

TOKEN = "open-sesame-1234+&"
SOURCE = """
import numpy

@node(interval_ms=40)
class Painter:
    def __init__(self, config): ...

    @node.output()
    def video(self): ...

    def process(self, ctx):
        frame = ctx.new_frame(*ctx.config["size"])
        with frame.cpu() as pixels:
            pixels[:] = (200, 40, 90, 255)
            if ctx.config.get("noisy"):
                pixels[..., :3] = numpy.random.randint(0, 256, (*pixels.shape[:2], 3), "u1")
        ctx.outputs.write("video", frame)
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def show(desk, config=(), size=(161, 91), noisy=False):
    """The viewer's address, as the log has it."""
    wiring = f"""
        painter = b.add(Painter, name="painter", config={{"size": {size}, "noisy": {noisy}}})
        viewer = b.add(WebViewer, name="viewer", config={ {"port": 0} | dict(config) })
        b.connect(painter.output("video"), viewer.input("video"))
    """
    desk.launch("show", wiring, SOURCE)
    return urlsplit(desk.wait_logged("show", "watch at")["message"].split()[-1])


@contextlib.contextmanager
def get(url, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=PATIENCE)) as connection:
        connection.request(method, path, headers=headers)
        with connection.getresponse() as response:
            yield response


def status_of(url, path, **options):
    with get(url, path, **options) as response:
        return response.status


def next_part(stream):
    headers = dict(line.decode().strip().partition(": ")[::2] for line in iter(stream.readline, b"\r\n"))
    data = stream.read(int(headers["Content-Length"]))
    assert stream.readline() == b"\r\n"
    return int(headers["X-Timestamp-Ns"]), data


def test_the_logged_address_gives_true_colours_to_any_client(desk):
    url = show(desk)
    assert url.hostname == "127.0.0.1"
    with get(url, f"/frame.jpg?{url.query}") as response:
        pixels = numpy.asarray(Image.open(io.BytesIO(response.read()))).astype(int)
    assert pixels.shape == (91, 161, 3) and abs(pixels - (200, 40, 90)).max() <= 3
    played = ffmpeg(
        f"-http_proxy - -i http://{url.netloc}/stream.mjpeg?{url.query} -frames:v 3 -f rawvideo -pix_fmt rgb24 -"
    )
    assert len(played) == 3 * pixels.size


def test_it_has_the_inspectors_guard_and_keeps_its_own_token_out_of_the_log(desk):
    url = show(desk, {"token": TOKEN, "allow_host": "porch.local, box.test"})
    assert url.query == "token=***" and "sesame" not in desk.call("graph").stdout
    bearer = {"Authorization": f"Bearer {TOKEN}"}
    assert [status_of(url, path) for path in ("/", "/frame.jpg", "/stream.mjpeg?token=x", "/x")] == [200, 401, 401, 404]
    assert status_of(url, "/frame.jpg", **bearer) == status_of(url, "/frame.jpg", Host="box.test:1", **bearer) == 200
    assert status_of(url, "/frame.jpg", Host="evil.test", **bearer) == 403
    assert status_of(url, "/frame.jpg", Origin="http://evil.test", **bearer) == 403
    assert status_of(url, "/frame.jpg", method="POST", **bearer) == 405

    for config, words in ({"token": "short"}, "16 to 512 characters"), ({"allow_host": "a:1"}, "names alone"):
        assert words in desk.refusal("run", cwd=desk.write_project("wrong", f"b.add(WebViewer, config={config})"))
    desk.launch("twin", f'b.add(WebViewer, name="viewer", config={{"port": {url.port}}})', settle=False)
    desk.wait_reason("twin", "viewer", "it is in use")


def test_open_to_the_network_it_logs_an_address_for_a_phone(tmp_path):
    with Network() as network, contextlib.closing(Desk(tmp_path, prefix=network.add("porch").prefix)) as desk:
        desk.start_runtime()
        show(desk, {"host": "0.0.0.0"})
        address = desk.wait_logged("show", "http://10.0.1.2:")["message"].split()[-1].replace("/?", "/frame.jpg?")
        network.hub.run(f"ffprobe -v error -http_proxy - '{address}'")


def test_a_stalled_client_delays_no_other_and_misses_frames(desk):
    url = show(desk, size=(640, 480), noisy=True)
    path = f"/stream.mjpeg?{url.query}"
    with get(url, path) as stalled, get(url, path) as first, get(url, path) as second:
        stalled.fp.raw._sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
        seen = [dict(next_part(client) for client in (first,)) | dict([next_part(second)]) for _ in range(40)]
        stamps = sorted(stamp for parts in seen for stamp in parts)
        old = [next_part(stalled)[0] for _ in range(12)]
    assert len(set(stamps)) >= 20 and old[-1] >= stamps[-1]


def test_nothing_is_encoded_until_someone_watches(desk):
    # JPEG has no room for this width, so each attempt fails.
    url = show(desk, size=(65520, 2))
    desk.wait_flowing("show", "viewer", 5)
    assert desk.nodes("show")["viewer"]["metrics"]["process_errors"] == 0
    with get(url, f"/frame.jpg?{url.query}") as response:
        assert b"cannot make a JPEG of 65520x2" in response.read()


def test_the_page_fits_a_phone_shows_an_old_picture_as_old_and_reconnects(desk, browser):
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        url = show(desk, {"port": holder.getsockname()[1], "token": "a" * 16}, size=(640, 360))
        with browser.page(f"http://{url.netloc}/?token={'a' * 16}", width=360, height=640) as page:
            status, nodes = page.get_by_role("status"), desk.nodes("show")
            expect(status).to_have_text("Live")
            shot = numpy.asarray(Image.open(io.BytesIO(page.screenshot())))[:, :, :3].astype(int)
            assert abs(shot[[225, 415]][:, [1, 358]] - (200, 40, 90)).max() <= 6 and not shot[200].any()
            assert page.errors == []

            with desk.suspended(nodes["painter"]["pid"]):
                expect(status).to_have_text(re.compile(r"^This picture is \d+ s old"))
            expect(status).to_have_text("Live")
            with desk.suspended(desk.runtime_pid()):
                os.kill(nodes["viewer"]["pid"], signal.SIGKILL)
                expect(status).to_contain_text("Reconnecting")
            expect(status).to_have_text("Live")

            page.goto(f"http://{url.netloc}/?token=wrong")
            expect(status).to_contain_text("The token is missing or wrong")
            page.goto(f"http://{url.netloc}/stream.mjpeg?token={'a' * 16}", wait_until="commit")
            wait_for(lambda: page.evaluate("document.querySelector('img')?.naturalWidth") == 640, "the stream")


def test_chromium_plays_a_clip_with_its_audio(desk, browser):
    silent = encode(desk.folder / "silent.mp4", numbered(25), "-pix_fmt yuv420p")
    ffmpeg("-i", silent, "-f lavfi -i sine=f=400:d=1 -c:v copy -c:a pcm_s16le", desk.folder / "film.mkv")
    wiring = """
        film = b.add(FileSource, config={"path": "../film.mkv", "realtime": False})
        video, audio, sink = b.add(H264Encoder), b.add(AacEncoder), b.add(Mp4Sink, config={"path": "clip.mp4"})
        for encoder, kind in (video, "video"), (audio, "audio"):
            b.connect(film.output(kind), encoder.input(kind))
            b.connect(encoder.output(f"encoded_{kind}"), sink.input("tracks"))
    """
    clip = (desk.run_to_end("tape", wiring).project / "clip.mp4").read_bytes()
    script = """async (bytes) => {
        const data = new Uint8Array(bytes), video = document.createElement("video");
        Object.assign(video, {muted: true, src: URL.createObjectURL(new Blob([data], {type: "video/mp4"}))});
        document.body.append(video);
        await video.play();
        await new Promise((onended, onerror) => Object.assign(video, {onended, onerror}));
        const audio = await new OfflineAudioContext(1, 1, 48000).decodeAudioData(data.buffer);
        return [video.videoWidth, video.webkitDecodedFrameCount, video.webkitAudioDecodedByteCount,
                [...audio.getChannelData(0).subarray(9600, 14400)]];
    }"""
    with browser.page() as page:
        width, frames, audio_bytes, tone = page.evaluate(script, list(clip))
    assert (width, frames) == (64, 25) and audio_bytes > 1000
    assert abs(numpy.fft.rfft(tone)).argmax() * 10 == 400
