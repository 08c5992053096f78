"""The two ways to install from source, each from a copy of the tree that is then deleted."""

import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from support import c_nodes
from support import desk as desk_module
from support.desk import REPOSITORY, Desk, wait_for
from support.ui import Ui

PROBE = """
@node
class Probe:
    def process(self, ctx):
        import importlib.util, tatolab

        has_numpy = importlib.util.find_spec("numpy") is not None
        log.info("python", prefix=sys.prefix, has_numpy=has_numpy, package=os.path.realpath(tatolab.__path__[0]))
        ctx.finish()
"""
NEEDY = """
@node
class Listener:
    window = AudioWindowContract(sample_rate=16000, dtype="f32", window_size=512)

    @node.input(delivery_profile="ordered", audio_window=window)
    def audio(self): ...

    def process(self, ctx): ...

@node(execution="manual")
class Tinter:
    def setup(self, ctx):
        GlslPixelEffect.compile(ctx.gpu_full_access, effect_glsl="vec4 effect(vec4 s, ivec2 at) { return s; }")
"""


def call(*command, cwd=None, **variables):
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr


def install_with_pip(checkout, home):
    call(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    call(sys.executable, "-m", "pip", "--python", home / "venv", "install", "--no-compile", ".", cwd=checkout)
    return home / "venv/bin/tatolab", home / "venv"


def only_the_cores_libraries(folder):
    """The variables under which pkg-config finds no other."""
    folder.mkdir()
    for name in ("libuv", "jansson", "msgpack", "msgpack-c", "spng", "zlib"):
        if path := subprocess.getoutput(f"pkg-config --silence-errors --path {name}"):
            shutil.copy(path, folder)
    return {"PKG_CONFIG_LIBDIR": str(folder), "PKG_CONFIG_PATH": ""}


def install_with_uv(checkout, home):
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", "-C", checkout]
    for words in (["init"], ["add", "."], ["commit", "-m", "All"]):
        call(*git, *words, GIT_CONFIG_GLOBAL=os.devnull)
    variables = {"UV_TOOL_DIR": str(home / "tools"), "UV_TOOL_BIN_DIR": str(home / "bin")}
    variables["SKBUILD_CMAKE_BUILD_TYPE"] = "Debug"  # twice as quick to compile, and pip's install is optimised
    variables |= only_the_cores_libraries(checkout.with_name("pkgconfig"))
    options = ["--no-cache", "--no-python-downloads", "--python", sys.executable]
    call(sys.executable, "-m", "uv", "tool", "install", *options, f"git+{checkout.as_uri()}", **variables)
    return home / "bin/tatolab", home / "tools/tatolab-c"


def probe(desk):
    done = desk.run_to_end("own", "b.add(Probe)", PROBE)
    return next(record["attrs"] for record in done.records if record["message"] == "python")


def check_a_new_project(desk):
    desk.call("new", "first", "--test-pattern")
    run = desk.background("run", cwd=desk.folder / "first")
    wait_for(lambda: desk.streams() or run.poll() is not None, "the load")
    assert run.poll() is None, run.transcript.read_text()
    (stream,) = desk.streams()
    desk.wait_running(stream)
    for link in desk.graph(stream)["links"]:
        desk.wait_flowing(stream, link["target"]["node"])
    assert not any(node["metrics"]["process_errors"] for node in desk.nodes(stream).values())

    source = desk.graph(stream)["links"][0]["source"]
    saved = desk.call("exchange", "--channel", f"{stream}/{source['node']}/{source['port']}", "--out", "frames")
    with Image.open(desk.folder / saved.stdout.strip()) as image:
        assert image.size == (1280, 720)

    ui = Ui(desk)
    assert ui.get("/").body == (REPOSITORY / "src/web/page/index.html").read_bytes()
    assert ui.get("/main.js").status == 200
    assert [row["name"] for row in ui.ask("/api/state")["streams"]] == [stream]


def check_what_was_left_out(desk):
    ffmpeg = "sudo apt install libavformat-dev libavcodec-dev libavutil-dev libswscale-dev libswresample-dev`"
    alsa = "sudo apt install libasound2-dev libavutil-dev libswresample-dev`"
    refusals = {
        "b.add(H264Encoder)": ffmpeg,
        "b.add(SpeakerSink)": alsa,
        "b.add(DisplayWindow)": "sudo apt install libsdl2-dev`",
        "b.add(Listener)": "sudo apt install libavutil-dev libswresample-dev`",
    }
    for wiring, advice in refusals.items():
        assert advice in desk.refusal("run", cwd=desk.write_project("lacking", wiring, NEEDY))
    assert "libvulkan-dev" in desk.run_to_end("lacking", "b.add(Tinter)", NEEDY, "--strict", status=1).stderr
    assert "libmicrohttpd-dev" in desk.refusal("ui")
    assert "libnats-dev" in desk.refusal("join", "nats://127.0.0.1:1")

    nodes = {node["name"]: node.get("unavailable") for node in desk.ask("nodes", "--json")["nodes"]}
    assert {name for name, why in nodes.items() if not why} == {"ReplaySource", "TestPatternSource", "WavSink"}
    assert ffmpeg in nodes["FileSource"] and alsa in nodes["MicrophoneSource"]
    assert "Not available: MicrophoneSource, SpeakerSink\n" in desk.call("nodes").stdout
    assert ffmpeg in desk.call("nodes", "Mp4Sink").stdout
    devices = desk.ask("devices", "--json")
    assert set(devices.pop("unavailable")) == set(devices) == {"cameras", "encoders", "sound", "gpus"}
    assert not any(devices.values())
    assert alsa in desk.call("devices").stdout

    desk.launch("bars", 'b.connect(b.add(TestPatternSource).output("video"), b.add(Drain).input("inp"))')
    desk.wait_flowing("bars", "drain")
    desk.call("exchange", "--channel", "bars/testpatternsource/video", "--out", "frames")


def check_a_missing_library(desk, package):
    """As with the wheel on a machine that has no ALSA."""
    program = package / "libexec/tatolab-alsa"
    program.write_bytes(program.read_bytes().replace(b"libasound.so.2\0", b"libabsent.so.2\0"))
    refusal = desk.refusal("run", cwd=desk.write_project("deaf", "b.add(MicrophoneSource)"))
    for text in refusal, desk.call("nodes").stdout, desk.call("devices").stdout:
        assert "sudo apt install libasound2" in text and "libabsent.so.2" in text


@pytest.mark.parametrize("install", [install_with_pip, install_with_uv])
def test_an_install_works_without_its_checkout(install, tmp_path, monkeypatch):
    folder = tmp_path.resolve()
    checkout, home = folder / "checkout", folder / "a home"
    # The tests that run meanwhile make and rename files in some of these.
    unwanted = shutil.ignore_patterns("build", ".git", ".streamlib", ".*_cache", "__pycache__", ".hypothesis")
    shutil.copytree(REPOSITORY, checkout, ignore=unwanted)
    program, prefix = install(checkout, home)
    shutil.rmtree(checkout)

    (package,) = prefix.glob("lib/python*/site-packages/tatolab")
    for file in ("py.typed", "_native.pyi", "lib/libtatolab.so", "include/tatolab/node.h"):
        assert (package / file).is_file()

    monkeypatch.setattr(desk_module, "TATOLAB", program)
    desk = Desk(folder)
    desk.env["PATH"] = "/usr/bin:/bin"
    try:
        if install is install_with_pip:
            check_a_new_project(desk)
            check_a_missing_library(desk, package)
        else:
            check_what_was_left_out(desk)
        c_nodes.check_the_example(desk)
        assert probe(desk) == {"prefix": str(prefix), "has_numpy": True, "package": str(package)}

        shutil.rmtree(folder / "own/.streamlib/logs")
        call(sys.executable, "-m", "venv", "--without-pip", folder / "own/.venv")
        assert probe(desk) == {"prefix": str(folder / "own/.venv"), "has_numpy": False, "package": str(package)}
    finally:
        desk.close()
