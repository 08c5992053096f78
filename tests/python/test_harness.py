"""NodeHarness, used here as a user's tests use it."""

import gc
import logging
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import traceback
from dataclasses import dataclass

import numpy
import pytest

from support.desk import BUILD, wait_for

sys.path.insert(0, str(BUILD / "python"))

from tatolab._harness import bags
from tatolab.stream import (
    AudioBlock,
    AudioWindowContract,
    GlslPixelEffect,
    ReplaySource,
    TestPatternSource,
    VideoFrame,
    log,
    node,
)
from tatolab.stream.testing import NodeHarness


def make(profile="ordered", capacity=None, window=None, execution=None, interval_ms=0, **hooks):
    """A node with the input `in` and the output `out`. Its hooks take only the context."""
    members = {name: staticmethod(hook) for name, hook in hooks.items()}
    port = node.input("in", delivery_profile=profile, capacity=capacity, audio_window=window)
    members |= {"source": port(lambda self: None), "out": node.output()(lambda self: None)}
    return node(execution=execution, interval_ms=interval_ms)(type("Probe", (), members))


def relay(ctx):
    if (bag := ctx.inputs.read("in")) is not None:
        ctx.outputs.write("out", bag)


def brighten(ctx):
    frame = ctx.copy_frame(ctx.inputs.read("in", into=VideoFrame))
    with frame.cpu() as pixels:
        pixels[:, :, :3] += 1
    ctx.outputs.write("out", frame)


def in_thread(work):
    return lambda ctx: threading.Thread(target=work, args=(ctx,)).start()


def numbers(harness):
    return [bag["n"] for bag in harness.sent("out")]


def send_numbers(harness, count):
    for n in range(count):
        harness.send("in", {"n": n}, timestamp_ns=n)


GREY = numpy.full((2, 3), 7, numpy.uint8)


def test_bags_go_through_the_real_codec():
    harness = NodeHarness(make(process=relay))
    harness.send("In", {"pair": (1, 2), "mean": numpy.float32(0.5), "array": numpy.arange(3)}, timestamp_ns=42)
    assert harness.sent("out") == []
    harness.step()
    (bag,) = harness.sent("out")
    assert (bag["pair"], type(bag["mean"]), bag["array"].tolist(), bag.timestamp_ns) == ([1, 2], float, [0, 1, 2], 42)
    with pytest.raises(TypeError, match="odd"):
        harness.send("in", {"odd": {1}})
    with pytest.raises(TypeError, match="odd"):
        NodeHarness(make(start=lambda ctx: ctx.outputs.write("out", {"odd": object()})))

    refusing = NodeHarness(make(start=lambda ctx: ctx.outputs.write("out", {"big": bytes(17 << 20)})))
    assert refusing.sent("out") == [] and "over 16 MiB" in refusing.logs[0].message


@pytest.mark.parametrize(
    ("profile", "capacity", "expected"),
    [("newest", None, [39]), ("ordered", None, range(24, 40)), ("ordered", 2, [38, 39]), ("lossless", 2, range(40))],
)
def test_inputs_keep_their_profiles(profile, capacity, expected):
    seen = []
    harness = NodeHarness(
        make(profile, capacity, process=relay, stop=lambda ctx: seen.append(ctx.inputs.dropped("in")))
    )
    send_numbers(harness, 40)
    harness.step()
    assert numbers(harness) == [bag.timestamp_ns for bag in harness.sent("out")] == list(expected)
    harness.close()
    assert seen == [harness.dropped("in")] == [40 - len(expected)]


def test_a_node_that_never_reads_holds_up_nothing():
    with NodeHarness(make("lossless", process=lambda ctx: None)) as harness:
        send_numbers(harness, 40)
        harness.step()
        assert harness.dropped("in") == 0
    assert harness.dropped("in") == 40


def test_images_become_read_only_frames():
    harness = NodeHarness(make(process=relay))
    for image in (GREY, numpy.full((2, 3, 3), (1, 2, 3), numpy.uint8), numpy.full((2, 3, 4), 9, numpy.uint8)):
        harness.send("in", image, timestamp_ns=5)
    harness.step()
    assert [bag.pixels[1, 2].tolist() for bag in harness.sent("out")] == [[7, 7, 7, 255], [1, 2, 3, 255], [9] * 4]
    assert {(one.width, one.height, one.timestamp_ns) for one in harness.sent("out", into=VideoFrame)} == {(3, 2, 5)}
    assert not harness.sent("out")[0].pixels.flags.writeable
    for bad in (GREY.astype(float), GREY[0], numpy.zeros((2, 2, 2), numpy.uint8)):
        with pytest.raises(TypeError, match="an image is a uint8 array"):
            harness.send("in", bad)

    def scribble(ctx):
        with ctx.inputs.read("in", into=VideoFrame).cpu() as pixels:
            pixels[0] = 0

    harness = NodeHarness(make(process=scribble))
    harness.send("in", GREY)
    with pytest.raises(ValueError, match="read-only"):
        harness.step()


def test_sent_frames_outlive_their_harness_and_go_on_to_another(monkeypatch):
    gc.collect()
    monkeypatch.setattr(bags, "MOST_FRAMES_KEPT", len(bags._kept) + 280)

    def clip(ctx):
        for n in range(300):
            frame = ctx.new_frame(1, 1, n)
            memoryview(frame).cast("B")[0] = n % 200
            ctx.outputs.write("out", frame)

    with NodeHarness(make(execution="continuous", process=clip)) as first:
        first.step()
    sent, frames = first.sent("out"), first.sent("out", into=VideoFrame)
    del first
    with NodeHarness(make("lossless", process=brighten)) as second:
        for one in sent + frames:
            second.send("in", one)
    expected = [(n, n % 200) for n in range(300)]
    assert [(bag.timestamp_ns, bag.pixels[0, 0, 0]) for bag in sent] == expected
    assert [(bag.timestamp_ns, bag.pixels[0, 0, 0] - 1) for bag in second.sent("out")] == expected * 2
    assert VideoFrame.from_bag(sent[0]).timestamp_ns == 0


def test_a_node_keeps_its_allowance_of_frames():
    with pytest.raises(RuntimeError, match="more than 256 frames"):
        NodeHarness(make(setup=lambda ctx: [ctx.new_frame(1, 1) for _ in range(257)]))


@pytest.mark.parametrize(
    ("options", "calls"),
    [({}, 0), ({"interval_ms": 10**6}, 2), ({"execution": "continuous"}, 2), ({"execution": "manual"}, 0)],
)
def test_a_step_with_nothing_sent(options, calls):
    harness = NodeHarness(make(process=lambda ctx: ctx.outputs.write("out", {}), **options))
    harness.step()
    harness.step()
    assert harness.sent("out") == [{}] * calls


def test_finishing_runs_the_last_hooks():
    def until_one(ctx):
        bag = ctx.inputs.read("in")
        ctx.outputs.write("out", bag)
        if bag["n"] == 1:
            ctx.finish()

    last = {"stop": lambda ctx: ctx.outputs.write("out", {"n": "stop"}), "teardown": lambda ctx: log.info("gone")}
    with NodeHarness(make(process=until_one, **last)) as harness:
        send_numbers(harness, 5)
        assert not harness.finished
        harness.step()
        assert (harness.finished, numbers(harness), harness.dropped("in")) == (True, [0, 1, "stop"], 3)
    assert harness.logs == [("info", "gone", {})]
    with pytest.raises(RuntimeError, match="is closed"):
        harness.step()
    assert NodeHarness(make(start=lambda ctx: sys.exit())).finished


@pytest.mark.parametrize(
    ("failing", "expected"),
    [
        ("setup", "setup"),
        ("start", "setup start teardown"),
        *((hook, "setup start process stop teardown") for hook in ("process", "stop", "teardown")),
    ],
)
def test_an_exception_reaches_the_test(failing, expected):
    calls = []

    def hook(name):
        def users_code(ctx):
            calls.append(name)
            if name == failing:
                raise KeyError(name)

        return users_code

    cls = make(**{name: hook(name) for name in ("setup", "start", "process", "stop", "teardown")})
    with pytest.raises(KeyError, match=failing) as caught, NodeHarness(cls) as harness:
        harness.send("in", {})
        harness.step()
    assert calls == expected.split()
    assert traceback.extract_tb(caught.tb)[-1].name == "users_code"


def test_threads_read_write_log_and_fail_for_their_own_node():
    def serve(ctx):
        while True:
            if (bag := ctx.inputs.read("in")) is None:
                idle.wait(0.001)
                continue
            logging.getLogger("mine").info("got %s", bag["n"])
            ctx.outputs.write("out", {"n": 6 // bag["n"], "frame": ctx.new_frame(1, 1)})

    idle, before = threading.Event(), set(threading.enumerate())
    cls = make(
        "lossless",
        1,
        execution="manual",
        start=lambda ctx: threading.Thread(None, serve, args=(ctx,), daemon=True).start(),
    )
    first, second = NodeHarness(cls), NodeHarness(cls)
    for n in (1, 2, 3):
        first.send("in", {"n": n})
    first.step()
    assert [bag["n"] for bag in first.sent("out", at_least=3)] == [6, 3, 2]
    with pytest.raises(TimeoutError, match="send 4 bags on out"):
        first.sent("out", at_least=4, timeout_s=0.01)
    second.send("in", {"n": 0})
    with pytest.raises(ZeroDivisionError) as caught:
        second.sent("out", at_least=1)
    assert traceback.extract_tb(caught.tb)[-1].name == "serve"
    assert (first.finished, second.finished) == (False, True)
    assert ([record.message for record in first.logs], len(second.logs)) == (["got 1", "got 2", "got 3"], 1)
    first.close()
    wait_for(lambda: set(threading.enumerate()) <= before, "the end of the node's thread")


def test_a_thread_of_the_tests_own_may_use_a_context():
    contexts = queue.SimpleQueue()
    first, second = (NodeHarness(make(execution="manual", start=contexts.put)) for _ in range(2))
    ctx = contexts.get()
    ctx.outputs.write("out", ctx.new_frame(2, 1))
    ctx.finish()
    assert (first.sent("out")[0].pixels.shape, first.finished) == ((1, 2, 4), True)
    assert (second.sent("out"), second.finished) == ([], False)
    with pytest.raises(RuntimeError, match="has ended"):
        ctx.outputs.write("out", {})


@dataclass
class FloorConfig:
    floor: float = 1.0


@node
class Floor:
    def __init__(self, config: FloorConfig):
        self.config = config

    def setup(self, ctx):
        log.warn("floor", config=ctx.config, pair=(1, 2))
        logging.debug("unheard")
        logging.error("so %s", "dark")


def test_config_and_logs():
    harness = NodeHarness(Floor, {"floor": 2.5})
    logging.getLogger("test").error("not the node's")
    assert (harness.node.config, NodeHarness(Floor).node.config) == (FloorConfig(2.5), FloorConfig())
    assert harness.logs == [("warn", "floor", {"config": {"floor": 2.5}, "pair": [1, 2]}), ("error", "so dark", {})]


def test_misuse_is_refused_with_the_cause():
    harness = NodeHarness(make())
    for kind, words, misuse in [
        (TypeError, "runs only Python nodes", lambda: NodeHarness(TestPatternSource)),
        (TypeError, "ReplaySource is a built-in", lambda: NodeHarness(ReplaySource, {"path": "night.mcap"})),
        (TypeError, "is not a node", lambda: NodeHarness(FloorConfig)),
        (TypeError, "takes a node's class", lambda: NodeHarness(harness.node)),
        (ValueError, "flor", lambda: NodeHarness(Floor, {"flor": 1})),
        (ValueError, "no delivery profile", lambda: NodeHarness(make("latest"))),
        (ValueError, "from 1 to 65536", lambda: NodeHarness(make(capacity=0))),
        (ValueError, "keeps one bag", lambda: NodeHarness(make("newest", 2))),
        (ValueError, "no input named out. Its inputs: in", lambda: harness.send("out", {})),
        (ValueError, "no output named in. Its outputs: out", lambda: harness.sent("in")),
        (TypeError, "timestamp_ns must be an int", lambda: harness.send("in", {}, 0.5)),
        (OverflowError, "64 bits", lambda: harness.send("in", {}, 2**63)),
        (TypeError, "mapping", lambda: harness.send("in", [1])),
    ]:
        with pytest.raises(kind, match=words):
            misuse()
    harness.close()
    assert harness.dropped("in") == 0


def test_audio_comes_in_windows():
    window = AudioWindowContract(sample_rate=8000, dtype="f32", window_size=100)
    block = {"sample_rate": 16000, "channels": 1, "dtype": "f32", "sample_count": 1000, "first_sample_timestamp_ns": 0}
    with NodeHarness(make(window=window, process=relay)) as harness:
        harness.send("in", block | {"samples": bytes(4000)}, timestamp_ns=0)
        harness.step()
        assert len(harness.sent("out")) == 4
    assert [block.samples.shape for block in harness.sent("out", into=AudioBlock)] == [(100, 1)] * 5


def test_effects_outlive_the_harness_that_opened_the_gpu():
    @node
    class Opaque(make()):
        def setup(self, ctx):
            self.effect = GlslPixelEffect.compile(ctx.gpu, "vec4 effect(vec4 source, ivec2 at) { return vec4(1); }")

        def process(self, ctx):
            ctx.outputs.write("out", self.effect.apply_to_frame(ctx.gpu, ctx.inputs.read("in")))

    first, second = NodeHarness(Opaque), NodeHarness(Opaque)
    del first
    second.send("in", GREY)
    second.close()
    assert (second.sent("out")[0].pixels == 255).all()
    assert any("frames are" in record.message for record in second.logs)


def links_mapped():
    gc.collect()
    with open("/proc/self/maps") as maps:
        return sum("memfd:tatolab" in line and "frames" not in line for line in maps)


def state_of_the_process():
    hooks = threading.Thread.start, threading.excepthook, sys.excepthook, sys.stdout, logging.basicConfig
    rest = logging.root.level, logging.root.handlers.copy(), sys.meta_path.copy(), signal.getsignal(signal.SIGINT)
    return hooks, rest


def test_many_harnesses_leave_the_process_as_it_was():
    def use(close):
        harness = NodeHarness(make(process=brighten, start=in_thread(lambda ctx: None) if close else lambda ctx: None))
        harness.node.cycle = harness
        harness.send("in", GREY)
        harness.step()
        assert harness.sent("out")[0].pixels[0, 0, 0] == 8
        if close:
            harness.close()

    use(close=False)
    mappings, descriptors, before = links_mapped(), len(os.listdir("/proc/self/fd")), state_of_the_process()
    for n in range(200):
        use(close=n % 2)
    assert state_of_the_process() == before and len(os.listdir("/proc/self/fd")) <= descriptors
    wait_for(lambda: links_mapped() <= mappings, "the harnesses' memory to go")


def test_a_harness_that_is_let_go_ends_its_threads():
    def poll(ctx):
        while not ctx.inputs.has_data("in"):
            idle.wait(0.001)

    idle, threads, start = threading.Event(), set(threading.enumerate()), threading.Thread.start
    NodeHarness(make(execution="manual", start=in_thread(poll)))
    assert threading.Thread.start is start
    wait_for(lambda: set(threading.enumerate()) <= threads, "the end of the node's thread")


def test_a_new_project_passes_its_test(bare_desk):
    def run(*words):
        env = {key: value for key, value in bare_desk.env.items() if not key.startswith("PYTEST_")}
        env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        return subprocess.run([sys.executable, *words], cwd=project, env=env, capture_output=True, text=True)

    project = bare_desk.folder / "porch"
    bare_desk.call("new", "porch")
    done = run("-I", "-m", "pytest")
    assert done.returncode == 0 and "1 passed" in done.stdout, done.stdout

    shutil.rmtree(project / ".streamlib")
    bare_desk.call("link-sdk", cwd=project)
    done = run("-c", "import sys; sys.path.append('.streamlib/sdk'); import tatolab.stream; print(*sys.modules)")
    assert "tatolab.stream" in done.stdout.split() and "tatolab.stream.testing" not in done.stdout.split()
    assert "No such file" in bare_desk.call("link-sdk", "--dir", "nowhere", status=1).stderr
