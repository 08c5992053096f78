"""TimeSync: its sets against a brute-force search, its limits, and examples/robot as it ships."""

import collections
import itertools
import random
import shutil
import signal
import sys
from dataclasses import dataclass

import pytest

from support.desk import BUILD, REPOSITORY, wait_for

sys.path.insert(0, str(BUILD / "python"))

from tatolab.stream import AudioBlock, AudioWindowContract, TimeSync, node
from tatolab.stream.testing import NodeHarness

MS = 1_000_000


class Feed:
    """Stands for a context, so that a test picks the order of arrival. Checks the counts at every turn."""

    def __init__(self, tolerance_ns, names, into=dict):
        self.inputs = self
        self.sync = TimeSync(tolerance_ns)
        self.kinds = dict.fromkeys(names, into)
        self.queues = {name: collections.deque() for name in names}
        self.taken = dict.fromkeys(names, 0)
        self.sets = []

    def _queued(self, name):
        return len(self.queues[name])

    def read_with_timestamp(self, name):
        self.taken[name] += 1
        return self.queues[name].popleft()

    def send(self, name, *stamps, **extra):
        self.queues[name].extend(({"ns": ns, **extra}, ns) for ns in stamps)
        return self

    def collect(self, sets):
        for bags, timestamps in sets:
            assert {name: bag["ns"] for name, bag in bags.items()} == timestamps
            self.sets.append(tuple(timestamps.values()))
            self.check_counts()
        self.check_counts()
        return self.sets

    def check_counts(self):
        for name, counts in self.sync.counts().items():
            assert counts["added"] == counts["matched"] + counts["unmatched"] + counts["waiting"] == self.taken[name]
            assert counts["matched"] == len(self.sets)

    def read(self):
        return self.collect(self.sync.read(self, **self.kinds))

    def finish(self):
        self.read()
        self.collect(self.sync.flush())
        assert not any(counts["waiting"] for counts in self.sync.counts().values())
        return self.sets


def search(sequences, tolerance_ns):
    """Tries every set, tightest first."""
    rising = [[ns for at, ns in enumerate(one) if all(ns > before for before in one[:at])] for one in sequences]

    def rank(stamps):
        return max(stamps) - min(stamps), min(stamps), [abs(2 * ns - min(stamps) - max(stamps)) for ns in stamps]

    chosen = []
    for stamps in sorted((s for s in itertools.product(*rising) if max(s) - min(s) <= tolerance_ns), key=rank):
        if all(max(stamps) < min(other) or max(other) < min(stamps) for other in chosen):
            chosen.append(stamps)
    return sorted(chosen)


def random_sequence(rng):
    step = rng.choice([2, 5, 12])
    steps = [rng.randint(-step, 0) if rng.random() < 0.1 else rng.randint(1, step) for _ in range(rng.randint(1, 10))]
    return list(itertools.accumulate(steps, initial=rng.randint(-10, 5)))[rng.random() < 0.3 :]


def test_the_sets_are_the_tightest_in_any_order_of_arrival():
    found = 0
    for seed in range(400):
        rng = random.Random(seed)
        sequences = {name: random_sequence(rng) for name in "abcd"[: rng.choice([2, 2, 3, 3, 4])]}
        tolerance_ns = rng.choice([0, 1, 3, 8, 100])
        expected = search(list(sequences.values()), tolerance_ns)
        found += len(expected)
        one_by_one = [name for name, stamps in sequences.items() for _ in stamps]
        for order in one_by_one, one_by_one[::-1], rng.sample(one_by_one, len(one_by_one)):
            feed = Feed(tolerance_ns, sequences)
            left = {name: iter(stamps) for name, stamps in sequences.items()}
            for name in order:
                feed.send(name, next(left[name]))
                if rng.random() < 0.7:
                    feed.read()
            assert feed.finish() == expected, seed
    assert found > 400


@pytest.mark.parametrize("names", [("left", "right", "imu"), ("imu", "left", "right")])
def test_a_fast_sensor_gives_its_sample_nearest_to_the_frames(names):
    feed = Feed(20 * MS, names).send("imu", *range(20 * MS, 200 * MS, MS))
    feed.send("left", 0, 33 * MS, 66 * MS, 100 * MS).send("right", 6 * MS, 39 * MS, 72 * MS, 106 * MS)
    assert len(feed.read()) == 3  # the last could still get a nearer frame
    sets = [dict(zip(names, stamps, strict=True)) for stamps in feed.finish()]
    assert [(one["left"] / MS, one["imu"] / MS) for one in sets] == [(0, 20), (33, 36), (66, 69), (100, 103)]
    assert feed.sync.counts()["imu"] == {"added": 180, "matched": 4, "unmatched": 176, "waiting": 0}


def test_equal_stamps_match_at_once_and_a_flush_keeps_the_order():
    feed = Feed(5, "ab").send("a", 1).send("b", 1)
    assert feed.read() == [(1, 1)]
    assert feed.send("a", 10).send("b", 14).finish() == [(1, 1), (10, 14)]
    assert feed.send("a", 13, 20).send("b", 15, 21).finish()[2:] == [(20, 21)]


def test_a_dead_input_bounds_what_waits_and_may_come_back(capfd):
    feed = Feed(2, "ab").send("a", 0).send("b", *range(1, 9001))
    assert feed.read() == [(0, 1)]
    assert feed.sync.counts()["b"] == {"added": 9000, "matched": 1, "unmatched": 807, "waiting": 8192}
    assert capfd.readouterr().err.count("TimeSync is full while it waits for a") == 3
    assert feed.send("a", 8999).read() == [(0, 1), (8999, 8999)]


def test_large_bags_are_bounded_by_their_size():
    feed = Feed(0, "ab").send("a", *range(100), cloud=[{"points": bytes(15 << 20)}])
    while feed.queues["a"]:
        feed.read()
    assert feed.sync.counts()["a"]["waiting"] == 34


@pytest.mark.parametrize("fault", ["a wild stamp", "clocks set back"])
def test_matching_resumes_after(fault, capfd):
    feed = Feed(0, "ab")
    if fault == "a wild stamp":
        feed.send("a", 1 << 62).read()
    else:
        feed.send("a", 1000).send("b", 1000, 1001).read()
    for ns in range(40):
        feed.send("a", ns).send("b", ns).read()
    assert feed.sets[-8:] == [(ns, ns) for ns in range(32, 40)]
    assert "the timestamps of a went back" in capfd.readouterr().err


def test_a_loop_that_is_left_early_loses_no_set():
    feed = Feed(9, "ab").send("a", 0, 10, 20).send("b", 6, 11, 20)
    feed.collect(itertools.islice(feed.sync.read(feed, a=dict, b=None), 1))
    assert feed.read() == [(0, 6), (10, 11), (20, 20)]


def test_mistakes_are_named():
    for tolerance_ns, error in (-1, ValueError), (0.02, ValueError), (float("nan"), ValueError), ("5", TypeError):
        with pytest.raises(error, match="nanoseconds"):
            TimeSync(tolerance_ns)

    @dataclass
    class Sample:
        rate: float

    feed = Feed(5e6, "ab", into=Sample).send("a", 1)
    with pytest.raises(ValueError, match="two inputs or more"):
        feed.sync.read(feed, a=dict)
    with pytest.raises(TypeError, match="into= takes"):
        feed.sync.read(feed, a=dict, b=int)
    with pytest.raises(ValueError, match="rate"):
        feed.read()
    assert feed.sync.counts()["a"] == {"added": 1, "matched": 0, "unmatched": 1, "waiting": 0}
    with pytest.raises(ValueError, match="matches a, b"):
        feed.sync.read(feed, a=dict)
    feed.sync.read(feed, a=dict, b=dict)
    with pytest.raises(RuntimeError, match="only as you loop"):
        feed.sync.read(feed, a=dict, b=dict)


def test_windows_of_sound_are_matched_like_bags():
    @node
    class Lips:
        def __init__(self):
            self.sync = TimeSync(2 * MS)

        @node.input(delivery_profile="ordered")
        def mouth(self): ...

        @node.input(
            delivery_profile="ordered", audio_window=AudioWindowContract(sample_rate=8000, dtype="i16", window_size=80)
        )
        def sound(self): ...

        @node.output()
        def pairs(self): ...

        def process(self, ctx):
            for _, timestamps in self.sync.read(ctx, mouth=dict, sound=AudioBlock):
                ctx.outputs.write("pairs", timestamps)

    block = {"samples": bytes(1600), "dtype": "i16", "sample_rate": 8000, "channels": 1, "sample_count": 800}
    with NodeHarness(Lips) as lips:
        lips.send("sound", {**block, "first_sample_timestamp_ns": 100 * MS}, 100 * MS)
        for ms in 109, 149:
            lips.send("mouth", {}, ms * MS)
        lips.send("mouth", {}, 500 * MS)
    assert lips.sent("pairs") == [{"mouth": 109 * MS, "sound": 110 * MS}, {"mouth": 149 * MS, "sound": 150 * MS}]


FRAMES = """
@node
class Source:
    count = 0

    @node.output()
    def video(self): ...

    @node.output()
    def late(self): ...

    def process(self, ctx):
        frame = ctx.new_frame(1, 1)
        memoryview(frame).cast("B")[0] = self.count % 256
        ctx.outputs.write("video", {"views": [frame], "label": "999#999"}, self.count)
        self.count += 1
        if self.count == 300:
            ctx.finish()

    def stop(self, ctx):
        ctx.outputs.write("late", {}, 200)

@node
class Join:
    def __init__(self):
        self.sync = TimeSync(0)

    @node.input(delivery_profile="lossless")
    def video(self): ...

    @node.input(delivery_profile="lossless")
    def late(self): ...

    def process(self, ctx):
        for bags, _ in self.sync.read(ctx, video=dict, late=dict):
            log.info("set", red=memoryview(VideoFrame.from_bag(bags["video"]["views"][0])).tobytes()[0])

    def stop(self, ctx):
        log.info("counts", **self.sync.counts()["video"])
"""


def test_frames_stay_valid_while_they_wait_and_never_reach_the_nodes_limit(desk):
    wiring = """
        source, join = b.add(Source), b.add(Join)
        for port in "video", "late":
            b.connect(source.output(port), join.input(port))
    """
    records = desk.run_to_end("joined", wiring, FRAMES, "--strict").records
    said = {record["message"]: record["attrs"] for record in records}
    assert said["set"] == {"red": 200}
    assert said["counts"] == {"added": 300, "matched": 1, "unmatched": 200, "waiting": 99}
    assert "TimeSync is full while it waits for late, so its oldest bags go unmatched" in said


def test_the_robot_joins_its_senses(desk):
    project = shutil.copytree(REPOSITORY / "examples/robot", desk.folder / "robot", ignore=shutil.ignore_patterns(".*"))
    desk.env.update(ROBOT_LEFT="pattern", ROBOT_RIGHT="pattern")  # never this machine's own cameras
    command = desk.background("run", cwd=project)
    wait_for(lambda: "robot" in desk.streams(), "the load")
    desk.wait_running("robot")
    answer = desk.ask("tap", "robot/observer/observation", "--attach", "--decode", "--count", 3, "--window", 30)
    assert answer["received"] == 3
    for entry in answer["bags"]:
        left, right = (entry["bag"][side]["timestamp_ns"] for side in ("left", "right"))
        assert entry["timestamp_ns"] == left
        assert abs(left - right) / MS <= entry["bag"]["spread_ms"] <= 20
        assert abs(entry["bag"]["yaw_rate"]) <= 1
    assert desk.nodes("robot")["observer"]["metrics"]["process_errors"] == 0
    (bag,) = desk.ask("tap", "robot/obstacle/nearest", "--attach", "--decode", "--count", 1, "--window", 30)["bags"]
    assert 0.49 <= bag["bag"]["z"] <= 2.5
    command.send_signal(signal.SIGINT)
    assert command.wait(30) == 0
