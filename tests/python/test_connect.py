"""`tatolab.connect()` and `tatolab send`, from programs of their own."""

import os
import signal
import subprocess
import sys
import textwrap

import pytest

from support.desk import BUILD, TATOLAB, next_line, open_files, parse, wait_at_rest, wait_for, wakeups_during

PRELUDE = """
import asyncio, itertools, json, os, sys, threading, time
import numpy, tatolab
from parts import pattern
from tatolab.stream import VideoFrame

def say(value):
    print(json.dumps(value), flush=True)

def raised(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
"""
NOTER = """
@node
class Noter(Drain):
    def on_config(self, ctx, config): ...

    def process(self, ctx):
        bag, source = ctx.inputs.read_from_inbound_link("inp")
        if "surface_id" in bag:
            with VideoFrame.from_bag(bag).cpu() as pixels:
                bag = {"sum": int(pixels.sum())}
        sums = {key: int(value.sum()) for key, value in bag.items() if hasattr(value, "sum")}
        log.info("got", source=source, **bag | sums)
        while os.path.exists("busy"):
            time.sleep(0.01)
"""


def start_script(desk, text):
    env = desk.env | {"PYTHONPATH": f"{BUILD / 'python'}:{os.path.dirname(os.path.dirname(__file__))}/support"}
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    child = subprocess.Popen([sys.executable, "-c", PRELUDE + textwrap.dedent(text)], env=env, **pipes)
    desk.children.append(child)
    return child


def heard(child):
    return parse(next_line(child.stdout))


def script(desk, text):
    child = start_script(desk, text)
    output = child.communicate(timeout=60)[0]
    assert child.returncode == 0
    return [parse(line) for line in output.splitlines()]


def got(desk, count):
    def bags():
        return [record["attrs"] for record in desk.records("porch") if record["message"] == "got"]

    wait_for(lambda: len(bags()) >= count, f"{count} bags")
    return bags()


def test_frames_come_in_order_and_outlive_the_connection(desk):
    desk.launch("porch", "b.add(Noise)")
    assert script(desk, """
        with tatolab.connect() as runtime:
            bags = runtime.subscribe("porch/noise/out", capacity=200)
            bag = bags.read()
            tatolab.connect().close()
            VideoFrame.from_bag(bag)
            taken = [(bag["i"], VideoFrame.from_bag(bag), bags.timestamp_ns) for bag in itertools.islice(bags, 6)]
            [link] = runtime.graph("porch")["outside_links"]
            say([link["target"] == {"program": os.getpid()}, link["source"], link["capacity"], bags.dropped])
            frame = runtime.subscribe("porch/noise/out", into=VideoFrame, delivery_profile="newest").read(30)
            say([frame.width, [row["name"] for row in runtime.streams()["streams"]]])
        time.sleep(0.3)
        say([i - taken[0][0] for i, _, _ in taken])
        say([bool((f.to_array("rgba") == pattern(i, 32, 24)).all()) and f.timestamp_ns == at for i, f, at in taken])
        say([list(bags), raised(runtime.graph)[:10]])
    """) == [
        [True, {"node": "noise", "port": "out"}, 200, 0],
        [32, ["porch"]],
        list(range(6)),
        [True] * 6,
        [[], "ValueError"],
    ]  # fmt: skip


def test_async_for_leaves_the_loop_to_other_tasks_and_close_ends_a_wait(desk):
    desk.launch("porch", "b.add(Flood); b.add(Ticker); b.add(Forward)")
    assert script(desk, """
        async def take(bags, count):
            numbers = []
            async for bag in bags:
                numbers.append(bag["i"])
                if len(numbers) == count:
                    break
            return [number - numbers[0] for number in numbers]

        async def main(runtime):
            flood = asyncio.create_task(take(runtime.subscribe("porch/flood/out"), -1))
            quiet = runtime.subscribe("porch/forward/out")
            waiting = asyncio.create_task(take(quiet, 1))
            say(await take(runtime.subscribe("porch/ticker/out", capacity=8000), 5))
            quiet.close()
            say(await waiting)
            flood.cancel()

        with tatolab.connect() as runtime:
            asyncio.run(main(runtime))
            quiet = runtime.subscribe("porch/forward/out")
            say(quiet.read(0.05))
            threading.Timer(0.1, quiet.close).start()
            say(list(quiet))
    """) == [[0, 1, 2, 3, 4], [], None, []]  # fmt: skip


def test_a_subscription_goes_on_through_reloads_and_ends_with_its_stream(desk):
    dev = desk.launch("porch", "b.add(Ticker)", command="dev")
    child = start_script(desk, """
        bags = tatolab.connect().subscribe("porch/ticker/out", capacity=8000)
        sizes = (len(bag["padding"]) for bag in bags)
        for size, _ in itertools.groupby(sizes):
            say(size)
        say([bags.dropped, raised(bags.read, 1)[:8]])
    """)  # fmt: skip
    assert heard(child) == 0
    for size, wiring in (
        (1, "b.add(Ticker, config={'padding': 1})"),
        (None, "b.add(Noise)"),
        (2, "b.add(Ticker, config={'padding': 2})"),
    ):
        shown = len(dev.transcript.read_text())
        desk.write_project("porch", wiring)
        wait_for(lambda shown=shown: "reloaded" in dev.transcript.read_text()[shown:], "the reload")
        assert size is None or heard(child) == size
    desk.call("stop", "porch")
    assert heard(child) == [0, "EOFError"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_the_end_of_the_runtime_ends_a_wait(desk, number):
    desk.launch("porch", "b.add(Forward)")
    child = start_script(desk, """
        runtime = tatolab.connect()
        bags = runtime.subscribe("porch/forward/out")
        runtime.send("porch/forward/inp", {"a": 1})
        say(bags.read())
        say(raised(bags.read).partition(":")[0])
        input()
        say(raised(runtime.send, "porch/forward/inp", {}))
    """)  # fmt: skip
    assert heard(child) == {"a": 1}
    desk.runtime.send_signal(number)
    assert heard(child) == ("ConnectionError" if number == signal.SIGKILL else "EOFError")
    desk.runtime.wait(20)
    child.stdin.write(b"\n")
    assert heard(child).startswith("ConnectionError: no runtime")


def test_mistakes_raise_what_they_are(bare_desk):
    desk = bare_desk
    assert "tatolab run" in script(desk, "say(raised(tatolab.connect))")[0]
    desk.start_runtime()
    desk.launch(
        "porch", "b.add(Ticker); b.add(Noter); b.add(Ticker, name='done', config={'limit': 1})", NOTER, settle=False
    )
    wait_for(lambda: desk.states("porch") == {"ticker": "Running", "noter": "Running", "done": "Stopped"}, "the start")
    mistakes = {
        'subscribe, "prch/ticker/out"': ("LookupError", "The streams: porch"),
        'subscribe, "porch/tickr/out"': ("LookupError", "Its nodes: ticker"),
        'subscribe, "porch/noter/inp"': ("LookupError", "no output named inp"),
        'subscribe, "ticker/out"': ("ValueError", "stream/node/port"),
        'subscribe, "far/porch/ticker/out"': ("ValueError", "this machine"),
        'subscribe, "porch/ticker/out", delivery_profile="lossless"': ("ValueError", "hold up"),
        'subscribe, "porch/ticker/out", capacity=8001': ("ValueError", "8000"),
        'subscribe, "porch/ticker/out", into=int': ("TypeError", "into="),
        "subscribe, None": ("TypeError", "address"),
        'send, "porch/ticker/out", {}': ("LookupError", "no input named out"),
        'send, "porch/noter/inp", {"a": object()}': ("TypeError", "a"),
        'send, "porch/noter/inp", {"a": bytes(17 << 20)}': ("RuntimeError", "16 MiB"),
        'set, "porch", {"gain": 1}': ("ValueError", "node.key=value"),
        'graph, "prch"': ("LookupError", "porch"),
    }
    said = script(
        desk, "runtime = tatolab.connect()\n" + "".join(f"say(raised(runtime.{call}))\n" for call in mistakes)
    )
    for text, (kind, words) in zip(said, mistakes.values(), strict=True):
        assert text.startswith(kind), text
        assert words in text


def test_bags_with_frames_and_arrays_are_read_after_their_sender_has_gone(desk):
    run = desk.launch("porch", "b.add(Noter)", NOTER)
    (run.project / "busy").touch()
    assert script(desk, """
        with tatolab.connect() as runtime:
            runtime.send("porch/noter/inp", {"text": "first"})
            runtime.send("porch/noter/inp", runtime.frame_from(numpy.full((2, 2), 10, numpy.uint8)))
            shared = runtime.new_array(100, "u1")
            shared[:] = 2
            runtime.send("porch/noter/inp", {"shared": shared, "large": numpy.ones(20 << 20, "u1")})
            say(shared.flags.writeable)
    """) == [False]  # fmt: skip
    desk.call("send", "porch/noter/inp", '{"last": [1.5, null, true, "é"]}')
    (run.project / "busy").unlink()
    bags = [
        {"text": "first"},
        {"sum": 4 * (30 + 255)},
        {"shared": 200, "large": 20 << 20},
        {"last": [1.5, None, True, "é"]},
    ]
    assert got(desk, 4) == [bag | {"source": "program/inp"} for bag in bags]
    wait_for(lambda: not desk.graph("porch")["outside_links"], "the link's removal")
    assert desk.states("porch") == {"noter": "Running"}


def test_a_sender_raises_while_its_node_is_down_and_goes_on_once_it_is_back(desk):
    nodes = NOTER + "\n    def setup(self, ctx):\n        assert not os.path.exists('broken')\n"
    run = desk.launch("porch", "b.add(Noter)", nodes)
    child = start_script(desk, """
        runtime = tatolab.connect()
        say(runtime.set("porch", {"noter.pause": 0})["changed"])
        for i in range(3):
            say(raised(runtime.send, "porch/noter/inp", {"i": i}))
            input()
    """)  # fmt: skip
    assert [heard(child), heard(child)] == [{"noter": "live"}, None]
    got(desk, 1)
    (run.project / "broken").touch()
    os.kill(desk.nodes("porch")["noter"]["pid"], signal.SIGKILL)
    desk.wait_reason("porch", "noter", "AssertionError")
    child.stdin.write(b"\n")
    assert heard(child) == "RuntimeError: cannot send to porch/noter/inp: the node noter is not running: it is in Error"
    (run.project / "broken").unlink()
    desk.call("restart", "porch")
    child.stdin.write(b"\n")
    assert heard(child) is None
    assert got(desk, 1)[-1]["i"] == 2


def send_lines(desk, data, status=0):
    done = subprocess.run(
        [TATOLAB, "send", "porch/noter/inp", "-"], input=data, env=desk.env, capture_output=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


def test_json_lines_all_arrive_and_a_bad_one_says_how_many_did(desk):
    desk.launch("porch", "b.add(Noter)", NOTER)
    lines = b"\r\n".join(b'{"i": %d}' % i for i in range(100))
    send_lines(desk, b"\xef\xbb\xbf" + lines.replace(b"\r\n", b"\r\n \r\n", 1))
    assert [bag["i"] for bag in got(desk, 100)] == list(range(100))
    assert "line 3: the bag is not valid JSON" in (said := send_lines(desk, b'{}\n\n{"a": }\n{}\n', status=1))
    assert "before it: 1" in said
    for text, words in {
        "[1]": "JSON object",
        '{"a":' * 129 + "1" + "}" * 129: "deeper than 128",
        "{a}": "not valid",
    }.items():
        assert words in desk.refusal("send", "porch/noter/inp", text)
    assert "Its inputs: inp" in desk.refusal("send", "porch/noter/in", "{}")


def test_a_stuck_node_drops_the_oldest_and_the_loss_is_logged_and_fails_strict(desk):
    run = desk.launch("porch", "b.add(Noter)", NOTER, flags=["--strict"])
    (run.project / "busy").touch()
    send_lines(desk, b'{"i": -1}')
    got(desk, 1)
    send_lines(desk, b"".join(b'{"i": %d}\n' % i for i in range(20)))
    [link] = desk.graph("porch")["outside_links"]
    assert (link["metrics"]["queued"], link["metrics"]["dropped"]) == (16, 4)
    (run.project / "busy").unlink()
    assert run.wait(45) == 1
    assert "inp dropped 4 of the" in run.transcript.read_text()


def test_a_program_that_hangs_or_is_killed_costs_the_stream_nothing_and_leaks_nothing(desk):
    desk.launch(
        "porch", 'b.connect(b.add(Noise).output("out"), b.add(Drain).input("inp"), capacity=200); b.add(Noter)', NOTER
    )
    descriptors = wait_for(lambda: wait_at_rest(desk.runtime.pid) or len(open_files(desk.runtime.pid)), "rest")
    child = start_script(desk, """
        runtime = tatolab.connect()
        bags = runtime.subscribe("porch/noise/out", into=VideoFrame, capacity=2)
        frame = bags.read()
        runtime.send("porch/noter/inp", frame)
        if os.fork() == 0:  # which must not keep the links alive
            say(raised(runtime.send, "porch/noter/inp", {})[:10])
        input()
    """)  # fmt: skip
    assert heard(child) == "ValueError"
    with desk.suspended(child.pid):
        wait_for(lambda: desk.graph("porch")["outside_links"][0]["metrics"]["dropped"] > 10, "its drops")
        assert desk.link("porch", "drain")["metrics"]["dropped"] == 0
        child.kill()
    wait_for(lambda: not desk.graph("porch")["outside_links"], "its links' removal")
    wait_for(lambda: len(open_files(desk.runtime.pid)) <= descriptors, "the runtime's descriptors to be closed")
    child.stdin.close()


def test_a_program_that_waits_does_not_wake(desk):
    desk.launch("porch", "b.add(Forward)")
    child = start_script(desk, 'bags = tatolab.connect().subscribe("porch/forward/out"); say(0); say(bags.read())')
    heard(child)
    wait_at_rest(child.pid)
    assert wakeups_during(0.5, child.pid) == 0
    child.send_signal(signal.SIGINT)
    assert child.wait(20) == -signal.SIGINT
