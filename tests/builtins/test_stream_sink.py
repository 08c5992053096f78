"""StreamSink, with ffmpeg as the server on 127.0.0.1."""

import contextlib
import os
import re
import socket
import subprocess

import numpy
import pytest
from test_mp4_sink import tracks_of

from support.desk import status_of, wait_for
from support.footage import encode, ffmpeg, numbered

KEY = "xk29-fj3l-s0qp-77az"
SERVERS = {  # the sink's URL, and the server's options
    "rtsp": ("rtsp://me:{key}@127.0.0.1:{port}/porch", "-rtsp_flags listen -i rtsp://127.0.0.1:{port}/porch"),
    "rtmp": ("rtmp://127.0.0.1:{port}/live/{key}", "-listen 1 -i rtmp://127.0.0.1:{port}/live/{key}"),
    "srt": ("srt://127.0.0.1:{port}?passphrase={key}", "-i srt://127.0.0.1:{port}?mode=listener&passphrase={key}"),
}


@pytest.fixture
def port():
    """Bound, so that no other test is given it, but not listening."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def server(protocol, port, file):
    """Saves one publisher's stream, and is killed at the end."""
    listen = SERVERS[protocol][1].format(port=port, key=KEY).split()
    saving = ["-map", "0", "-c", "copy", "-copyinkf", "-flush_packets", "1", "-f", "mpegts"]
    command = ["ffmpeg", "-v", "quiet", "-nostdin", "-analyzeduration", "500000", *listen, *saving, file]
    with subprocess.Popen(command, env=os.environ | {"LD_PRELOAD": ""}) as child:
        try:
            yield child
        finally:
            child.kill()


def publish(desk, url, video="H264Encoder", audio="AacEncoder", **options):
    silent = encode(desk.folder / "silent.mp4", numbered(50), "-pix_fmt yuv420p -qp 0")
    ffmpeg("-i", silent, "-f lavfi -i sine=f=400:r=48000:d=2 -c:v copy -c:a pcm_s16le", desk.folder / "film.mkv")
    wiring = f"""
        film = b.add(FileSource, name="film", config={{"path": "../film.mkv", "loop": True}})
        video, audio = b.add({video}, config={{"keyframe_interval_seconds": 0.4}}), b.add({audio})
        sink = b.add(StreamSink, name="sink", config={{"url": {url!r}}})
        b.connect(film.output("video"), video.input("video"), delivery_profile="lossless")
        b.connect(film.output("audio"), audio.input("audio"), delivery_profile="lossless")
        b.connect(video.output("encoded_video"), sink.input("tracks"), delivery_profile="lossless")
        b.connect(audio.output("encoded_audio"), sink.input("tracks"), delivery_profile="lossless")
    """
    return desk.launch("live", wiring, **options)


def wait_saved(file, size=40_000):
    wait_for(lambda: file.exists() and file.stat().st_size > size, f"{size} bytes in {file.name}")


def check(file, video, audio):
    """It starts at a sync point, has no gap, and has the tone."""
    assert [track.codec_name for track in tracks_of(file)] == [video, audio]
    grey = ffmpeg("-xerror -i", file, "-an -vsync passthrough -frames:v 10 -s 2x2 -f rawvideo -pix_fmt gray -")
    assert {round(step / 4) % 50 for step in numpy.diff(numpy.frombuffer(grey, "u1")[::4].astype(int))} == {1}
    tone = numpy.frombuffer(ffmpeg("-i", file, "-vn -ac 1 -t 0.6 -f f32le -"), "<f4")[-4800:]
    assert abs(numpy.fft.rfft(tone)).argmax() * 10 == 400


@pytest.mark.parametrize("protocol", SERVERS)
def test_it_outlasts_its_server_counts_the_outage_and_hides_the_key(desk, port, protocol):
    before, after = desk.folder / "before.ts", desk.folder / "after.ts"
    run = publish(desk, SERVERS[protocol][0].format(port=port, key=KEY))
    with server(protocol, port, before):
        wait_saved(before)
    desk.wait_logged("live", f"lost the server {protocol}://127.0.0.1:{port}")
    lost = desk.nodes("live")["sink"]["metrics"]["lost_at_source"]
    desk.wait_metric("live", "sink", "lost_at_source", lambda now: now > lost + 20)
    with server(protocol, port, after):
        wait_saved(after)
        story = r"lost the server.*That cost at least (\d+) packets"
        cost = wait_for(lambda: re.search(story, run.transcript.read_text(), re.S), "the outage's report")
        nodes, shown = desk.nodes("live"), desk.call("graph").stdout
    assert 20 < int(cost[1]) <= nodes["sink"]["metrics"]["lost_at_source"] and nodes["sink"]["restarts"] == 0
    run.terminate()
    run.wait(20)
    assert KEY not in shown + run.transcript.read_text() and "killed" not in run.transcript.read_text()
    check(before, "h264", "aac")
    check(after, "h264", "aac")


@pytest.mark.parametrize("protocol", ["rtsp", "srt"])
def test_h265_and_opus(desk, port, protocol):
    file = desk.folder / "out.ts"
    with server(protocol, port, file):
        publish(desk, SERVERS[protocol][0].format(port=port, key=KEY), "H265Encoder", "OpusEncoder")
        wait_saved(file)
    check(file, "hevc", "opus")


def test_a_server_that_hangs_holds_up_no_source_and_costs_bounded_memory(desk, port):
    noise = numpy.random.default_rng(1).integers(0, 256, (10, 240, 320, 3))
    encode(desk.folder / "noise.mp4", noise, "-pix_fmt yuv420p -preset ultrafast -qp 0")
    wiring = f"""
        film = b.add(FileSource, config={{"path": "../noise.mp4", "loop": True}})
        video = b.add(H264Encoder, config={{"keyframe_interval_seconds": 0, "bitrate_bps": 20_000_000}})
        sink = b.add(StreamSink, name="sink", config={{"url": "rtmp://127.0.0.1:{port}/live/{KEY}"}})
        b.connect(film.output("video"), video.input("video"))
        b.connect(video.output("encoded_video"), sink.input("tracks"), delivery_profile="lossless", capacity=2)
    """
    file = desk.folder / "out.ts"
    with server("rtmp", port, file) as child:
        run = desk.launch("live", wiring)
        wait_saved(file)
        with desk.suspended(child.pid):
            desk.wait_logged("live", "it stopped taking data")
            desk.wait_flowing("live", "sink", 20)
            sink = desk.nodes("live")["sink"]
            assert sink["metrics"]["lost_at_source"] > 0 and int(status_of(sink["pid"])["Threads"]) == 2
            run.terminate()
            run.wait(20)
    assert "killed" not in run.transcript.read_text() and "packets never reached" in run.transcript.read_text()


def test_what_can_never_work_says_why(desk, port):
    wiring = f'b.add(StreamSink, config={{"url": "http://me:{KEY}@127.0.0.1/live"}})'
    refusal = desk.refusal("run", cwd=desk.write_project("wrong", wiring))
    assert "url starts with rtsp://, rtmp:// or srt://" in refusal and KEY not in refusal

    wiring = f"""
        pattern = b.add(TestPatternSource, config={{"width": 64, "height": 48}})
        sink = b.add(StreamSink, name="sink", config={{"url": "rtmp://127.0.0.1:{port}/live/porch?sign={KEY}"}})
        for encoder in b.add(H264Encoder), b.add(H264Encoder):
            b.connect(pattern.output("video"), encoder.input("video"))
            b.connect(encoder.output("encoded_video"), sink.input("tracks"))
        b.add(StreamSink, config={{"url": "srt://127.0.0.1:{port}?streamid=publish:porch:me:{KEY}"}})
    """
    desk.launch("porch", wiring, settle=False)
    desk.wait_reason("porch", "sink", "RTMP carries one track of video")
    urls = sorted(node["config"]["url"] for node in desk.graph("porch")["nodes"] if "url" in node["config"])
    assert urls == [f"rtmp://127.0.0.1:{port}/live/***", f"srt://127.0.0.1:{port}?streamid=***"]
