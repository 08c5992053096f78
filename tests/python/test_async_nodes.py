"""`async def` hooks and `ctx.spawn`, in streams."""

import textwrap

import pytest

from support.desk import wait_at_rest, wait_for, wakeups_during

IMPORTS = "import asyncio, functools, threading\n"
CHAIN = """
work = b.add(Work)
b.connect(b.add(SOURCE, config={"limit": LIMIT}).output("out"), work.input("inp"), delivery_profile="lossless")
b.connect(work.output("out"), b.add(Teller).input("inp"), delivery_profile="lossless")
"""
TELLER = """
@node
class Teller(Drain):
    def process(self, ctx):
        bag, stamp = ctx.inputs.read_with_timestamp("inp")
        if "surface_id" in bag:
            with VideoFrame.from_bag(bag).cpu() as pixels:
                bag["is_right"] = bool((pixels == pattern(bag["i"], 32, 24)).all())
        log.info("got", **bag, arrived_as=stamp)

@node(interval_ms=0)
class Frames(Noise):
    def process(self, ctx):
        super().process(ctx)
        if self.index == ctx.config["limit"]:
            ctx.finish()
"""


def run_chain(desk, nodes, limit, *flags, source="Flood", **options):
    wiring = CHAIN.replace("LIMIT", str(limit)).replace("SOURCE", source)
    done = desk.run_to_end("ask", wiring, IMPORTS + TELLER + textwrap.dedent(nodes), *flags, **options)
    done.bags = [record["attrs"] for record in done.records if record["message"] == "got"]
    done.messages = [record["message"] for record in done.records]
    return done


def launch(desk, wiring, nodes):
    return desk.launch("ask", wiring, IMPORTS + textwrap.dedent(nodes))


def test_calls_overlap_up_to_the_limit_and_each_keeps_its_stamp_and_its_frames(desk):
    nodes = """
        @node(concurrency=12)
        class Work(Forward):
            async def setup(self, ctx):
                self.busy, self.full, self.loop = 0, asyncio.Event(), asyncio.get_running_loop()

            async def process(self, ctx):
                bag, stamp = ctx.inputs.read_with_timestamp("inp")
                self.busy += 1
                if self.busy == 12:
                    self.full.set()
                await self.full.wait()
                await asyncio.sleep(0.02 * (bag["i"] % 3))
                ctx.outputs.write("out", bag | {"busy": self.busy, "stamp": stamp})
                # From a task of its own, and from another thread.
                in_thread = asyncio.to_thread(ctx.outputs.write, "out", {"stamp": stamp})
                await asyncio.gather(self.write(ctx, stamp), in_thread)
                self.busy -= 1

            async def write(self, ctx, stamp):
                ctx.outputs.write("out", {"stamp": stamp})

            async def stop(self, ctx):
                assert (self.busy, self.loop) == (0, asyncio.get_running_loop())
    """
    bags = run_chain(desk, nodes, 60, "--strict", source="Frames").bags
    frames = [bag for bag in bags if "i" in bag]
    assert sorted(bag["i"] for bag in frames) == list(range(60))
    assert all(bag["is_right"] for bag in frames)
    assert max(bag["busy"] for bag in frames) == 12
    assert [bag["arrived_as"] for bag in bags] == [bag["stamp"] for bag in bags]
    assert len(bags) == 180


def test_by_default_calls_do_not_overlap_and_one_that_awaits_before_it_reads_still_finds_its_bag(desk):
    for concurrency in 1, 4:
        nodes = f"""
            @node(concurrency={concurrency})
            class Work(Forward):
                async def process(self, ctx):
                    await asyncio.sleep(0.002)
                    bag = ctx.inputs.read("inp")
                    await asyncio.sleep(0.003 * (bag["i"] % 2))
                    ctx.outputs.write("out", bag)
        """
        numbers = [bag["i"] for bag in run_chain(desk, nodes, 40, "--strict", source="Ticker").bags][-40:]
        assert (numbers if concurrency == 1 else sorted(numbers)) == list(range(40))


def test_exceptions_are_logged_once_counted_and_fail_strict(desk):
    nodes = """
        @node(concurrency=2)
        class Work(Forward):
            async def process(self, ctx):
                bag = ctx.inputs.read("inp")
                await asyncio.sleep(0)
                ctx.spawn(self.fail_later())
                ctx.spawn(lambda: 1 / 0)
                raise ValueError("no answer")

            async def fail_later(self):
                raise KeyError("late")
    """
    launch(desk, "b.add(Work)", nodes)
    for _ in range(3):
        desk.call("send", "ask/work/inp", "{}")
    desk.wait_metric("ask", "work", "process_errors", lambda errors: errors == 9)
    desk.wait_metric("ask", "work", "process_calls", lambda calls: calls == 3)
    errors = sorted(record["message"] for record in desk.records("ask", "--level", "error"))
    assert [text.partition(":")[0] for text in errors] == ["KeyError", "ValueError", "ZeroDivisionError"]
    assert "stream.py" in errors[1]
    assert "tatolab" not in errors[1].replace(str(desk.folder), "")
    desk.call("stop", "ask")
    assert "raised" in run_chain(desk, nodes, 1, "--strict", status=1).stderr


def test_spawned_work_keeps_the_stamp_and_frames_and_the_node_waits_for_it(desk):
    nodes = """
        @node
        class Work(Forward):
            def start(self, ctx):
                self.stopped = threading.Event()
                ctx.spawn(lambda: self.stopped.wait() and time.sleep(0.7) or log.info("after stop"))

            def process(self, ctx):
                bag, stamp = ctx.inputs.read_with_timestamp("inp")

                async def later():
                    answer = await ctx.spawn(lambda: time.sleep(0.3) or 42)
                    ctx.outputs.write("out", {"stamp": stamp, "answer": answer})

                ctx.spawn(later())
                ctx.spawn(lambda: time.sleep(0.3) or ctx.outputs.write("out", bag))

            def stop(self, ctx):
                ctx.outputs.write("out", {"last": True})
                self.stopped.set()

            def teardown(self, ctx):
                log.info("teardown")
    """
    done = run_chain(desk, nodes, 30, "--strict", source="Frames")
    assert [bag["is_right"] for bag in done.bags if "i" in bag] == [True] * 30
    assert [(bag["arrived_as"] - bag["stamp"], bag["answer"]) for bag in done.bags if "stamp" in bag] == [(0, 42)] * 30
    assert done.bags[-1]["last"]
    assert done.messages.index("after stop") < done.messages.index("teardown")


def test_a_stop_cancels_endless_work_and_says_when_it_cuts_a_call_short(desk):
    nodes = """
        @node(concurrency=2)
        class Work(Forward):
            async def start(self, ctx):
                ctx.spawn(self.wait("listener"))

            async def process(self, ctx):
                await self.wait(ctx.inputs.read("inp")["name"])

            async def wait(self, name):
                log.info(f"{name} waits")
                try:
                    await asyncio.Event().wait()
                finally:
                    log.info(f"{name} cancelled")

            def teardown(self, ctx):
                log.info("teardown")
    """
    run = launch(desk, "b.add(Work); b.add(Work, name='idle')", nodes)
    pid = desk.nodes("ask")["idle"]["pid"]
    desk.call("send", "ask/work/inp", '{"name": "call"}')
    desk.wait_logged("ask", "call waits")
    desk.wait_metric("ask", "work", "current_call_ns", bool)
    wait_at_rest(pid)
    assert wakeups_during(0.3, pid) == 0
    desk.call("stop", "ask")
    run.wait(20)
    said = run.transcript.read_text()
    counts = [said.count(words) for words in ("listener cancelled", "call cancelled", "teardown", "cut short 1 of its")]
    assert (counts, "killed" in said) == ([2, 1, 2, 1], False), said


def test_a_call_that_outlasts_timeout_s_or_exits_ends_the_process(desk):
    nodes = """
        @node(timeout_s=0.5, concurrency=4)
        class Work(Forward):
            async def process(self, ctx):
                bag = ctx.inputs.read("inp")
                await asyncio.sleep(bag["sleep"])
                sys.exit(bag["status"])
    """
    launch(desk, "b.add(Work)", nodes)
    for bag, words in ('{"sleep": 600}', "timeout_s"), ('{"sleep": 0, "status": 3}', "SystemExit: 3"):
        desk.call("send", "ask/work/inp", bag)
        assert "failed" in desk.wait_logged("ask", words)["message"]
        desk.wait_running("ask")
    desk.call("send", "ask/work/inp", '{"sleep": 0, "status": 0}')
    wait_for(lambda: "ask" not in desk.streams(), "its finish")


def test_a_decorator_may_pass_the_coroutine_on_or_run_it_itself(desk):
    for call in (
        "function(*arguments)",
        "asyncio.run(function(*arguments))",
        "LOOP.run_until_complete(function(*arguments))",
    ):
        nodes = f"""
            LOOP = asyncio.new_event_loop()

            def wrap(function):
                return functools.wraps(function)(lambda *arguments: {call})

            @node
            class Work(Forward):
                @wrap
                async def setup(self, ctx):
                    self.step = 10

                @wrap
                async def process(self, ctx):
                    ctx.outputs.write("out", {{"i": ctx.inputs.read("inp")["i"] * self.step}})
        """
        assert [bag["i"] for bag in run_chain(desk, nodes, 3, "--strict").bags][-3:] == [0, 10, 20]


def test_on_config_runs_on_the_loop_of_an_async_node_and_a_busy_source_counts_its_missed_ticks(desk):
    nodes = """
        @node(interval_ms=5)
        class Work:
            '''Polls a
            service.'''

            def __init__(self, config): ...

            async def process(self, ctx):
                await asyncio.sleep(0.03)

            def on_config(self, ctx, config):
                log.info("configured", loop=asyncio.get_running_loop().is_running(), **config)
    """
    launch(desk, "b.add(Work)", nodes)
    desk.call("set", "ask", "work.rate=3")
    assert desk.wait_logged("ask", "configured")["attrs"] == {"loop": True, "rate": 3}
    desk.wait_metric("ask", "work", "process_calls", lambda calls: calls >= 5)
    [node] = desk.graph("ask")["nodes"]
    assert node["components"]["metrics"]["missed_ticks"] >= 4 * 4
    assert node["description"] == "Polls a\nservice."


def test_backpressure_counts_towards_no_calls_time_out(desk):
    nodes = """
        @node(concurrency=4, timeout_s=1.5)
        class Work(Forward):
            async def process(self, ctx):
                ctx.outputs.write("out", ctx.inputs.read("inp"))

        @node
        class Late(Drain):
            def start(self, ctx):
                time.sleep(2.5)
    """
    wiring = """
        work = b.add(Work)
        b.connect(b.add(Slow, config={"limit": 8}).output("out"), work.input("inp"))
        b.connect(work.output("out"), b.add(Late).input("inp"), delivery_profile="lossless", capacity=1)
    """
    slow = "\n@node(interval_ms=100)\nclass Slow(Ticker): ...\n"
    desk.run_to_end("ask", wiring, textwrap.dedent(nodes) + slow, "--strict")


@pytest.mark.parametrize("looks", ['ctx.inputs.read("inp")', "None"])
def test_a_bag_is_not_left_to_a_call_that_will_not_read_it(desk, looks):
    nodes = f"""
        @node(concurrency=4, interval_ms=600_000)
        class Work(Forward):
            @node.input(delivery_profile="ordered")
            def flush(self): ...

            async def process(self, ctx):
                if not hasattr(self, "flushed"):
                    self.flushed = {looks}
                    log.info("flushing")
                    while not os.path.exists("go"):
                        await asyncio.sleep(0.01)
                    ctx.inputs.clear("flush")
                elif ctx.inputs.read("inp"):
                    log.info("read it")
    """
    run = launch(desk, "b.add(Work)", nodes)
    desk.call("send", "ask/work/flush", "{}")
    desk.wait_logged("ask", "flushing")
    desk.call("send", "ask/work/inp", '{"i": 1}')
    (run.project / "go").touch()
    assert desk.wait_logged("ask", "read it")


def test_concurrency_needs_an_async_process(desk):
    project = desk.write_project("ask", "b.add(Work)", "@node(concurrency=2)\nclass Work(Forward): ...")
    assert "replicas" in desk.refusal("run", cwd=project)


def test_a_node_is_called_when_an_input_that_it_asks_about_finishes_and_can_clear_one(desk):
    nodes = """
        @node
        class Work(Forward):
            @node.input(delivery_profile="ordered")
            def other(self): ...

            def process(self, ctx):
                if ctx.inputs.finished("inp"):
                    log.info("over", dropped=ctx.inputs.dropped("inp"), unlinked=ctx.inputs.finished("other"))
                elif (bag := ctx.inputs.read("inp")) and bag["i"] == 0:
                    while ctx.inputs._queued("inp") < 9:
                        time.sleep(0.01)
                    log.info("cleared", count=ctx.inputs.clear("inp"))
    """
    done = run_chain(desk, nodes, 10)
    said = {record["message"]: record["attrs"] for record in done.records if record["message"] in ("over", "cleared")}
    assert said == {"cleared": {"count": 9}, "over": {"dropped": 9, "unlinked": False}}
    assert done.messages.count("over") == 1
