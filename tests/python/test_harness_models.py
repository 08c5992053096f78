"""NodeHarness with async hooks, spawned work, live config and inputs that finish."""

import asyncio
import concurrent.futures
import sys
import time
from dataclasses import dataclass

import numpy
import pytest

from support.desk import BUILD

sys.path.insert(0, str(BUILD / "python"))

from tatolab.stream import AudioBlock, AudioWindowContract, VideoFrame, log, node
from tatolab.stream.testing import NodeHarness


@dataclass
class Dial:
    gain: float = 1.0


class Ports:
    @node.input(delivery_profile="lossless", capacity=4)
    def inp(self): ...

    @node.output()
    def out(self): ...


@node(concurrency=3)
class Ask(Ports):
    async def setup(self, ctx):
        self.busy, self.full = 0, asyncio.Event()

    async def process(self, ctx):
        bag = ctx.inputs.read("inp")
        self.busy += 1
        if self.busy == 3:
            self.full.set()
        await self.full.wait()
        log.info("answered")
        self.busy -= 1
        ctx.outputs.write("out", {"inverse": 1 / bag["n"]})


def test_async_calls_overlap_keep_their_stamps_and_raise_in_the_test():
    with NodeHarness(Ask) as harness:
        for n in range(1, 11):
            harness.send("inp", {"n": n}, timestamp_ns=n)
        harness.step()
        assert sorted((bag.timestamp_ns, bag["inverse"]) for bag in harness.sent("out")) == [
            (n, 1 / n) for n in range(1, 11)
        ]
        assert len(harness.logs) == 10
        harness.send("inp", {"n": 0})
        with pytest.raises(ZeroDivisionError):
            harness.step()
        assert not harness.finished
        harness.send("inp", {"n": 20})
    assert harness.sent("out")[-1] == {"inverse": 0.05}


def test_step_waits_for_what_process_spawned_and_close_cancels_what_never_ends():
    @node
    class Spawner(Ports):
        def start(self, ctx):
            self.listener = ctx.spawn(asyncio.Event().wait())

        def process(self, ctx):
            bag = ctx.inputs.read("inp")
            ctx.spawn(lambda: time.sleep(0.05) or ctx.outputs.write("out", {"width": VideoFrame.from_bag(bag).width}))

    with NodeHarness(Spawner) as harness:
        harness.send("inp", numpy.zeros((2, 3), numpy.uint8), timestamp_ns=7)
        harness.step()
        assert [(bag, bag.timestamp_ns) for bag in harness.sent("out")] == [({"width": 3}, 7)]
    assert harness.node.listener.cancelled()


def test_spawn_refuses_what_is_no_work_and_more_than_its_limit():
    @node
    class Greedy(Ports):
        def process(self, ctx):
            with pytest.raises(TypeError, match="coroutine or a function"):
                ctx.spawn(3)
            waits = [ctx.spawn(asyncio.Event().wait()) for _ in range(3072)]
            with pytest.raises(RuntimeError, match="3072"):
                ctx.spawn(print)
            for wait in waits:
                wait.cancel()
            assert not concurrent.futures.wait(waits, timeout=45).not_done

    with NodeHarness(Greedy) as harness:
        harness.send("inp", {})
        harness.step()


@node
class Plain(Ports):
    def __init__(self, config: Dial):
        self.config = config

    def process(self, ctx):
        ctx.outputs.write("out", {"own": self.config.gain, "given": ctx.config, **ctx.inputs.read("inp")})

    def stop(self, ctx):
        log.info("stopped")


@node
class Live(Plain):
    async def on_config(self, ctx, config):
        self.config = Dial(1 / (1 / config.gain))


@pytest.mark.parametrize("cls", [Plain, Live])
def test_set_checks_the_values_and_hands_them_over_or_builds_the_node_again(cls):
    with NodeHarness(cls) as harness:
        first = harness.node
        harness.set(gain=2)
        with pytest.raises(ValueError, match="'gain' must be a number"):
            harness.set(gain="loud")
        if cls is Live:
            with pytest.raises(ZeroDivisionError):
                harness.set(gain=0)
        harness.send("inp", {})
        harness.step()
        assert harness.sent("out") == [{"own": 2, "given": {"gain": 2}}]
        assert (harness.node is first, len(harness.logs)) == ((True, 0) if cls is Live else (False, 1))


def test_a_node_whose_setup_fails_with_the_new_config_has_ended():
    @node
    class Fussy(Plain):
        def setup(self, ctx):
            assert self.config.gain < 2

    with NodeHarness(Fussy) as harness:
        with pytest.raises(AssertionError):
            harness.set(gain=3)
        assert harness.finished


def test_an_input_finishes_when_the_test_says_and_clear_is_counted():
    @node
    class Summer(Ports):
        def process(self, ctx):
            if ctx.inputs.finished("inp"):
                ctx.outputs.write("out", {"from": ctx.inputs.inbound_link_names("inp")})
            elif ctx.inputs.read("inp") == {"clear": True}:
                ctx.inputs.clear("inp")

    with NodeHarness(Summer) as harness:
        for bag in {"clear": True}, {}, {}:
            harness.send("inp", bag)
        harness.step()
        assert (harness.sent("out"), harness.dropped("inp")) == ([], 2)
        harness.finish_input("inp")
        with pytest.raises(RuntimeError, match="finished"):
            harness.send("inp", {})
        harness.step()
        assert harness.sent("out") == [{"from": ["test/inp"]}]


def test_an_async_node_reads_every_audio_window_with_its_own_stamp():
    @node(concurrency=2)
    class Listener:
        @node.input(
            delivery_profile="lossless",
            audio_window=AudioWindowContract(sample_rate=16000, window_size=160, dtype="f32"),
        )
        def audio(self): ...

        @node.output()
        def out(self): ...

        async def process(self, ctx):
            if block := ctx.inputs.read("audio", into=AudioBlock):
                await asyncio.sleep(0.001)
                ctx.outputs.write("out", {"at": block.first_sample_timestamp_ns})

    with NodeHarness(Listener) as harness:
        samples = numpy.zeros((4800, 1), numpy.float32)
        harness.send("audio", AudioBlock(samples, 48000, 10**9).to_bag())
    assert sorted((bag["at"], bag.timestamp_ns) for bag in harness.sent("out")) == [
        (at, at) for at in range(10**9, 11 * 10**8, 10**7)
    ]
