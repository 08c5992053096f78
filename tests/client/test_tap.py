"""`tap`, and its promise that looking costs a stream nothing."""

import itertools
import signal
import subprocess
import time

import msgpack

from support.desk import next_line, parse, wait_for


def feeding(source, **config):
    """A stream whose `source` has a reader with room to spare."""
    return (
        f'b.connect(b.add({source}, name="source", config={config!r}).output("out"),'
        ' b.add(Drain).input("inp"), capacity=200)'
    )


def tap(desk, channel, count, *flags):
    return desk.ask("tap", channel, "--count", count, "--window", "20s", *flags)


def is_run(numbers):
    return numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def test_a_sample_holds_the_bags_written_after_it_began(desk):
    desk.launch("count", feeding("Ticker", padding=3))
    desk.wait_flowing("count", "drain")
    sent, before = desk.link("count", "drain")["metrics"]["sent"], time.monotonic_ns()
    answer = tap(desk, "Source/OUT", 5, "--stream", "count")
    entries = answer.pop("bags")
    assert answer == {
        "channel": "count/source/out",
        "requested": 5,
        "received": 5,
        "dropped_bags": 0,
        "window_ms": 20000,
        "max_bag_bytes": 1048576,
        "bags_withheld_at_byte_budget": 0,
    }
    numbers = []
    for entry in entries:
        raw = bytes.fromhex(entry.pop("hex_preview"))
        assert entry == {"byte_len": len(raw), "hex_truncated": False}
        assert raw[:64] == b"\x03out".ljust(64, b"\0") and int.from_bytes(raw[72:76], "little") == len(raw) - 76
        assert before - 10**9 < int.from_bytes(raw[64:72], "little") < time.monotonic_ns()
        numbers.append(msgpack.unpackb(raw[76:])["i"])
    assert is_run(numbers) and numbers[0] >= sent

    assert tap(desk, "desk/count/source/out", 1)["received"] == 1
    size = entries[-1]["byte_len"]
    for limit in (10, 76, 80, size + 2):
        (entry,) = tap(desk, "count/source/out", 1, "--max-bag-bytes", limit, "--decode")["bags"]
        assert len(entry["hex_preview"]) == 2 * min(limit, entry["byte_len"])
        assert entry["hex_truncated"] == (limit < size) and entry["bag"]["padding"] == {"$bytes": 3, "base64": "AAAA"}


def test_refusals_name_the_channel_and_the_cause(desk):
    desk.launch("lone", "b.add(Ticker)\nb.add(Drain)")
    for words, (address, cause) in {
        "lone/ticker/out": ("lone/ticker/out", "--attach"),
        "lone/ticker/otu": ("lone/ticker/otu", "out"),
        "lone/drain/inp": ("lone/drain/inp", "output"),
        "lone/tikker/out": ("lone/tikker/out", "ticker"),
        "lnoe/ticker/out": ("lnoe/ticker/out", "lone"),
        "ticker/out": ("ticker/out", "--stream"),
        "lone/ticker/out --stream other": ("lone/ticker/out", "other"),
        "attic/lone/ticker/out": ("attic/lone/ticker/out", "this machine is desk"),
        "lone": ("lone", "<stream>/<node>/<port>"),
        "lone//out": ("lone//out", "<stream>/<node>/<port>"),
    }.items():
        start, text = f"error: no tappable channel named {address}: ", desk.refusal("tap", *words.split())
        assert text.startswith(start) and cause in text.removeprefix(start), text

    assert is_run([entry["bag"]["i"] for entry in tap(desk, "lone/ticker/out", 3, "--attach", "--decode")["bags"]])
    assert desk.graph("lone")["links"] == []
    quiet = desk.launch("quiet", feeding("Forward"))
    answer = desk.ask("tap", "quiet/source/out")
    assert (answer["requested"], answer["received"], answer["window_ms"], answer["bags"]) == (8, 0, 500, [])

    waiting = desk.background("tap", "quiet/source/out", "--window", "1h", stdout=subprocess.PIPE)
    wait_mapped(waiting)
    quiet.terminate()
    assert parse(waiting.communicate(timeout=20)[0])["received"] == 0
    assert "the output has gone" in waiting.transcript.read_text()


def wait_mapped(command):
    """Returns how the command has mapped the ring."""

    def modes():
        with open(f"/proc/{command.pid}/maps") as maps:
            return [line.split()[1] for line in maps if "tatolab-ring" in line]

    return wait_for(modes, "the tap's start")


def test_an_answer_keeps_to_its_byte_budget(desk):
    slow = "@node(interval_ms=100)\nclass Slow(Ticker): ..."
    desk.launch("big", feeding("Slow", padding=6 << 20), slow)
    answer = tap(desk, "big/source/out", 4, "--max-bag-bytes", 1 << 30)
    assert (answer["received"], len(answer["bags"]), answer["bags_withheld_at_byte_budget"]) == (2, 2, 2)
    answer = tap(desk, "big/source/out", 3)
    assert [(len(entry["hex_preview"]), entry["hex_truncated"]) for entry in answer["bags"]] == [(2 << 20, True)] * 3


ODDITIES = """
@node(interval_ms=20)
class Oddities:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        import numpy

        bag = {
            "float32": numpy.float32(0.5), "bool": numpy.bool_(True), "tenth": 0.1, "huge": 2**64 - 1,
            "numbers": [float("nan"), float("inf"), -float("inf")], "bytes": b"x" * 300, "none": None,
            "text": "\\x1b[2J\\0é", "slice": numpy.arange(12, dtype="<i2").reshape(3, 4)[::2, 1::2],
        }
        ctx.outputs.write("out", bag, timestamp_ns=42)
"""


def test_decoded_bags_are_strict_json(desk):
    desk.launch("odd", feeding("Oddities"), ODDITIES)
    (entry,) = tap(desk, "odd/source/out", 1, "--decode")["bags"]
    text = desk.call("tap", "odd/source/out", "-f", "--count", 1).stdout
    assert parse(text) == {"timestamp_ns": 42, "bag": entry["bag"]}
    assert entry["timestamp_ns"] == 42 and entry["summary"]["arrays"]["slice"]["max"] == 11
    assert "\x1b" not in text and '"tenth":0.1,' in text
    assert entry["bag"] == {
        "float32": 0.5,
        "bool": True,
        "tenth": 0.1,
        "huge": 2**64 - 1,
        "numbers": ["NaN", "Infinity", "-Infinity"],
        "bytes": {"$bytes": 300, "base64": "eHh4" * 85 + "eA=="},
        "none": None,
        "text": "\x1b[2J\0é",
        "slice": {"dtype": "int16", "shape": [2, 2], "values": [1, 3, 9, 11]},
    }


def next_bag(follower):
    return parse(next_line(follower.stdout))["bag"]


def test_a_follower_goes_on_through_a_new_load_and_a_new_runtime(desk):
    run = desk.launch("count", feeding("Ticker"))
    follower = desk.background("tap", "count/source/out", "-f", stdout=subprocess.PIPE)
    assert is_run([next_bag(follower)["i"] for _ in range(20)])

    for padding, victim in enumerate([run, desk.runtime], 1):
        victim.terminate()
        victim.wait(20)
        if victim is desk.runtime:
            desk.start_runtime()
        desk.launch("count", feeding("Ticker", padding=padding))
        while (bag := next_bag(follower))["padding"]["$bytes"] != padding:
            pass
        assert (bag["i"], next_bag(follower)["i"]) == (0, 1)
    assert follower.transcript.read_text().count("count/source/out is back") == 2

    follower.stdout.close()
    assert follower.wait(20) == 0 and "error" not in follower.transcript.read_text()


def test_a_follower_that_falls_behind_reports_exactly_what_it_missed(desk):
    desk.launch("flood", feeding("Flood"))
    follower = desk.background("tap", "flood/source/out", "-f", "--count", 3000, stdout=subprocess.PIPE)
    numbers = [next_bag(follower)["i"]]
    early = follower.transcript.read_text()
    goal = desk.link("flood", "drain")["metrics"]["sent"] + 20000
    wait_for(lambda: desk.link("flood", "drain")["metrics"]["sent"] > goal, "a lap of the ring")
    numbers += [parse(line)["bag"]["i"] for line in follower.communicate(timeout=20)[0].splitlines()]
    gaps = [after - before - 1 for before, after in itertools.pairwise(numbers)]
    reported = [int(line.split()[1]) for line in follower.transcript.read_text().splitlines()]
    assert len(numbers) == 3000 and min(gaps) == 0 and sum(gaps) > 10000
    # The first report may be of bags before the first that it printed.
    assert sum(gaps) == sum(reported) or (early and sum(gaps) == sum(reported[1:]))


def test_eight_taps_and_an_exchange_cost_a_lossless_stream_nothing(desk):
    wiring = """
        source, drain = b.add(Noise, name="source"), b.add(Drain, config={"file": "seen.txt"})
        b.connect(source.output("out"), drain.input("inp"), delivery_profile="lossless", capacity=2)
    """
    project = desk.launch("watched", wiring).project
    taps = [desk.background("tap", "watched/source/out", "-f") for _ in range(7)]
    taps.append(desk.background("tap", "watched/source/out", "--count", 10**6, "--window", "1h"))
    exchange = desk.background("exchange", "--channel", "watched/source/out", "--count", 10**6, "--out", "frames")
    for command in [*taps, exchange]:
        assert wait_mapped(command) == ["r--s"]
    wait_for(exchange.transcript.read_text, "a saved frame")
    for suspended in (taps[-1], exchange):
        suspended.send_signal(signal.SIGSTOP)
        desk.wait_flowing("watched", "drain", 40)

    graph = desk.graph("watched")
    (link,) = graph["links"]
    assert len(graph["nodes"]) == 2 and link["metrics"]["dropped"] == 0
    source = graph["nodes"][0]["components"]["metrics"]
    assert (source["refused_bags_by_output_port"], source["process_errors"]) == ({"out": 0}, 0)
    seen = [int(line) for line in (project / "seen.txt").read_text().split("\n")[:-1]]
    assert seen[0] == 0 and is_run(seen)
    for follower in taps[:-1]:
        follower.send_signal(signal.SIGINT)
        assert follower.wait(20) == 0
        assert is_run([parse(line)["bag"]["i"] for line in follower.transcript.read_text().splitlines()])
