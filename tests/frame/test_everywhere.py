"""Each format, and shared arrays, in every place that a frame goes."""

import contextlib
import io
import pickle
from textwrap import dedent

import numpy
import pytest
from mcap.reader import make_reader
from PIL import Image

from support.c_nodes import STRICT, compile_with, flags
from support.desk import REPOSITORY, Desk, wait_for
from support.footage import KEEPER, ffmpeg, kept_frames
from support.nats import Server
from support.ui import Ui

FORMATS = ["rgba", "rgb", "bgr", "gray", "gray16", "float32", "nv12", "i420"]

NODES = f"""
import numpy, pickle

FORMATS = {FORMATS}
POINT = [("x", "<f4"), ("ring", "<u2")]

def picture(ctx, format, width=65, height=49):
    \"""Smooth, so that a codec keeps it.\"""
    down, across = numpy.mgrid[:height, :width]
    if format in ("gray16", "float32"):
        depth = (500 + 700 * down + across).astype("u2") if format == "gray16" else down.astype("f4") / 20
        return ctx.frame_from(depth)
    rgb = numpy.dstack([30 + 190 * across // width, 30 + 190 * down // height, 200 - 150 * down // height])
    return ctx.copy_frame(ctx.frame_from(rgb.astype("u1")), format=format)

def everything(ctx):
    shared = ctx.new_array(1000, POINT)
    shared["ring"] = numpy.arange(1000)
    arrays = {{"part": shared[10:], "records": shared[:3].copy()}}
    return arrays | {{format: picture(ctx, format) for format in FORMATS}}

def contents(bag):
    found = {{key: (bag[key].tolist(), bag[key].flags.writeable) for key in ("part", "records")}}
    for format in FORMATS:
        frame = VideoFrame.from_bag(bag[format])
        with frame.cpu(format) as own, frame.cpu() as rgba:
            planes = own if isinstance(own, tuple) else [own]
            found[format] = frame.format, frame.yuv_info, [plane.tolist() for plane in planes], rgba.tolist()
    return found

@node(interval_ms=30)
class Everything:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", everything(ctx))

@node
class Keep:
    @node.input(delivery_profile="newest")
    def inp(self): ...

    def process(self, ctx):
        if not os.path.exists("contents"):
            with open("part", "wb") as file:
                pickle.dump(contents(ctx.inputs.read("inp")), file)
            os.rename("part", "contents")
"""
EVERYTHING = """
    out = b.add(Everything, name="source").output("out")
    b.connect(out, b.add(Keep).input("inp"))
    b.expose(out, Exposure.PUBLIC)
"""


def contents_in(project):
    wait_for((project / "contents").exists, "a bag")
    return pickle.loads((project / "contents").read_bytes())


def read_from(desk, address):
    return desk.launch("reader", f'b.connect(b.remote_output("{address}"), b.add(Keep).input("inp"))', NODES).project


def test_exchange_is_exact_and_the_inspector_stretches_depth(desk):
    sent = contents_in(desk.launch("all", EVERYTHING, NODES).project)
    for format in FORMATS:
        path = desk.call("exchange", "--channel", "all/source/out", "--field", format, "--out", ".").stdout.strip()
        saved = numpy.load(desk.folder / path) if format == "float32" else numpy.asarray(Image.open(desk.folder / path))
        assert saved.tolist() == (sent[format][2][0] if format in ("gray16", "float32") else sent[format][3]), format

    (bag,) = desk.ask("tap", "all/source/out", "--decode", "--count", 1, "--window", 30)["bags"]
    part = bag["bag"]["part"]
    assert (part["shape"], part["fields"]) == ([990], ["x", "ring"])
    for words in [part["surface_id"]], ["--channel", "all/source/out", "--field", "part"]:
        assert "is an array, not an image" in desk.refusal("exchange", *words, "--out", ".")

    nodes = NODES.replace("everything(ctx))\n", "{'cloud': ctx.new_array(9, 'u1'), 'a': picture(ctx, 'gray16')})\n")
    desk.launch("depth", 'b.connect(b.add(Everything, name="source").output("out"), b.add(Drain).input("inp"))', nodes)
    desk.wait_flowing("depth", "drain")
    shown = numpy.asarray(Image.open(io.BytesIO(Ui(desk).get("/api/thumbnail", channel="depth/source/out").body)))
    assert (shown.shape, shown[0, 0].tolist(), shown[-1, -1].tolist()) == ((49, 65, 4), [32, 32, 32, 255], [255] * 4)


def test_a_recording_replays_every_value_and_shows_viewers_their_own_encodings(desk):
    sent = contents_in(desk.launch("all", EVERYTHING, NODES).project)
    assert [sent[key][1] for key in ("part", "records")] == [False, True]
    recorder = desk.background("record", "all/source/out", "--out", "all.mcap")
    path = desk.folder / "all.mcap"
    wait_for(lambda: path.exists() and path.stat().st_size > 20_000, "a chunk")
    recorder.terminate()
    recorder.wait(30)
    with path.open("rb") as file:
        images = [message.data for _, _, message in make_reader(file).iter_messages("all/source/out/frames")][:8]
    for image, encoding in zip(
        images, ["rgba8", "rgb8", "bgr8", "mono8", "mono16", "32FC1", "nv12", "nv12"], strict=True
    ):
        assert b"\x22%c%s" % (len(encoding), encoding.encode()) in image[:50]

    desk.background("replay", path, "--loop", "--name", "again")
    assert contents_in(read_from(desk, "again/source/out")) == sent


def test_the_sample_of_version_2_replays(desk):
    sent = contents_in(desk.launch("all", EVERYTHING, NODES).project)
    desk.background("replay", REPOSITORY / "tests/samples/recording-2.mcap", "--loop", "--name", "again")
    assert contents_in(read_from(desk, "again/source/out")) == sent


def test_another_machine_gets_every_value(tmp_path):
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(tmp_path / "server"))
        garage, office = (Desk(tmp_path.resolve() / name, name) for name in ("garage", "office"))
        for desk in garage, office:
            stack.callback(desk.close)
            desk.start_runtime()
            desk.call("join", server.url)
        sent = contents_in(garage.launch("all", EVERYTHING, NODES).project)
        assert contents_in(read_from(office, "garage/all/source/out")) == sent


def test_effects_and_encoders_take_every_format(desk):
    nodes = """
        @node(execution="manual")
        class Each:
            @node.output()
            def plain(self): ...

            @node.output()
            def effect(self): ...

            def start(self, ctx):
                glsl = "vec4 effect(vec4 source, ivec2 at) { return source; }"
                effect = GlslPixelEffect.compile(ctx.gpu, effect_glsl=glsl)
                for size in (65, 49), (128, 64):
                    for format in FORMATS:
                        frame = picture(ctx, format, *size)
                        ctx.outputs.write("plain", frame)
                        ctx.outputs.write("effect", effect.apply_to_frame(ctx.gpu, frame))
                ctx.finish()
    """
    wiring = """
        each, keeper = b.add(Each), b.add(Keeper).input("video")
        b.connect(each.output("plain"), keeper)
        relay = b.add(Forward, name="effect")
        b.connect(each.output("effect"), relay.input("inp"), delivery_profile="lossless")
        b.connect(relay.output("out"), keeper)
        for name, kinds in {"h264": (H264Encoder, H264Decoder), "h265": (H265Encoder, H265Decoder)}.items():
            encoder, decoder = b.add(kinds[0]), b.add(kinds[1], name=name)
            b.connect(each.output("plain"), encoder.input("video"), delivery_profile="lossless")
            b.connect(encoder.output("encoded_video"), decoder.input("encoded_video"), delivery_profile="lossless")
            b.connect(decoder.output("video"), keeper)
    """
    frames = kept_frames(desk.run_to_end("each", wiring, NODES + KEEPER + dedent(nodes), "--strict").project)
    assert [frame.format for frame in frames["each"]] == FORMATS * 2
    for plain, effect, *coded in zip(*(frames[name] for name in ("each", "effect", "h264", "h265")), strict=True):
        assert effect.format == "rgba" and (effect.pixels == plain.pixels).all()
        assert all(numpy.abs(frame.pixels.astype(int) - plain.pixels).mean() < 3 for frame in coded), plain.format


@pytest.mark.parametrize(
    ("name", "options", "format"),
    [
        ("a.mp4", "-pix_fmt yuv420p", "i420"),
        ("a.avi", "-c:v mjpeg -pix_fmt yuvj420p", "i420"),
        ("a.nut", "-c:v rawvideo -pix_fmt nv12", "nv12"),
        ("a.mkv", "-c:v png -pix_fmt rgb24", "rgb"),
        ("a.nut", "-c:v rawvideo -pix_fmt bgr24", "bgr"),
        ("a.mkv", "-c:v png -pix_fmt gray", "gray"),
        ("a.mkv", "-c:v ffv1 -pix_fmt gray16le", "gray16"),
        ("a.mkv", "-c:v png -pix_fmt gray16be", "gray16"),
        ("a.mp4", "-pix_fmt yuv444p", "rgba"),
    ],
)
def test_a_file_sends_what_it_has(desk, name, options, format):
    ffmpeg("-f lavfi -i color=0x4070c0:s=66x50:d=0.04", options, desk.folder / name)
    config = {"path": f"../{name}", "realtime": False, "decoder": "software"}
    wiring = f'b.connect(b.add(FileSource, name="file", config={config}).output("video"), b.add(Keeper).input("video"))'
    (frame,) = kept_frames(desk.run_to_end("play", wiring, KEEPER, "--strict").project)["file"]
    expected = ffmpeg("-i", desk.folder / name, "-sws_flags accurate_rnd+full_chroma_int -pix_fmt rgba -f rawvideo -")
    assert frame.format == format
    assert numpy.abs(frame.pixels.ravel().astype(int) - numpy.frombuffer(expected, "u1")).max() <= 2


def test_a_c_node_reads_and_makes_formats_and_shared_arrays(desk):
    source = REPOSITORY / "tests/node/c_nodes/shrinker.c"
    compile_with("cc", *STRICT, "-Wno-missing-field-initializers", source, "-o", desk.folder / "shrinker", *flags(desk))
    nodes = """
@node(interval_ms=10)
class Check:
    @node.input(delivery_profile="ordered")
    def inp(self): ...

    @node.output()
    def out(self): ...

    def start(self, ctx):
        self.frame, shared = picture(ctx, "nv12"), ctx.new_array(100, "u1")
        shared[:] = range(100)
        ctx.outputs.write("out", self.frame.to_bag() | {"shared": shared[98:], "plain": numpy.ones(3, "u1")})

    def process(self, ctx):
        if bag := ctx.inputs.read("inp"):
            ctx.finish()
            assert (bag["format"], bag["sum"], bag["tensor"].flags.writeable) == ("gray", 200, False)
            assert (VideoFrame.from_bag(bag).to_array("gray") == self.frame.to_array("gray")).all()
            expected = self.frame.to_array(size=(4, 4), fit="letterbox", layout="chw", dtype="float32")
            assert (bag["tensor"] == expected).all()
            log.info("checked")
"""
    wiring = """
        check, shrinker = b.add(Check), b.add(native_node("../shrinker"))
        b.connect(check.output("out"), shrinker.input("inp"))
        b.connect(shrinker.output("out"), check.input("inp"))
    """
    assert "checked" in desk.run_to_end("in_c", wiring, NODES + nodes, "--strict").stdout


@pytest.mark.parametrize("target", ["numpy.from_dlpack(VideoFrame.from_bag(bag['rgba']))", "bag['part']"])
def test_a_write_past_the_read_only_flag_is_explained(desk, target):
    nodes = f"""
@node
class Keep(Keep):
    def process(self, ctx):
        import ctypes

        bag = ctx.inputs.read("inp")
        array = {target}
        ctypes.memset(array.ctypes.data, 0, 4)
"""
    desk.env["ASAN_OPTIONS"] = desk.env.get("ASAN_OPTIONS", "") + ":handle_segv=0"
    desk.launch("careless", EVERYTHING, NODES + nodes, settle=False)
    assert desk.wait_logged("careless", "ctx.copy_frame(frame)")["node"] == "keep"
    wait_for(lambda: "copy_frame" in desk.nodes("careless")["keep"].get("last_exception", ""), "the cause in the graph")
    desk.wait_logged("careless", "in process")  # Python's traceback still follows
