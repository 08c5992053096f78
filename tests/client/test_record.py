"""`tatolab record`. Its files are read here by the official MCAP reader, and by nothing of ours."""

import contextlib
import io
import json
import os
import pty
import random
import resource
import select
import signal
import struct
import sys
import time
import tracemalloc

import msgpack
import pytest
from mcap.exceptions import EndOfFile
from mcap.reader import NonSeekingReader, make_reader
from mcap.records import Message, MessageIndex
from mcap.stream_reader import StreamReader
from zstandard import ZstdError

from support.desk import BUILD, REPOSITORY, Desk, wait_for

sys.path.insert(0, str(BUILD / "python"))
from tatolab._recording import image, layout
from tatolab._recording.writer import Frame, Writer

NODES = """
import json, random

@node(interval_ms=5)
class Puppet:
    '''Does as the file `order` says, and then removes it.'''

    @node.output()
    def out(self): ...

    @node.output()
    def copy(self): ...

    def process(self, ctx):
        if os.path.exists("order"):
            what, *arguments = json.loads(open("order").read())
            getattr(self, what)(ctx, *arguments)
            os.remove("order")

    def count(self, ctx, start, stop, padding=0):
        for i in range(start, stop):
            ctx.outputs.write("out", {"i": i, "padding": random.randbytes(padding)})

    def stamp(self, ctx, *stamps):
        for stamp in stamps:
            ctx.outputs.write("out", {"stamp": stamp, "odd": [b"\\xff", 0.1, None, "4000#1"]}, stamp)

    def paint(self, ctx):
        frames = [ctx.new_frame(3 + i, 2, timestamp_ns=70 + i) for i in range(2)]
        for i, frame in enumerate(frames):
            memoryview(frame).cast("B")[:] = random.Random(i).randbytes(frame.width * 8)
        left, right = (frame.surface_id for frame in frames)
        ctx.outputs.write("out", {"left": left, "deep": [{"right": right, "again": left}]})
        ctx.outputs.write("copy", frames[1])
"""


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("record").resolve())
    try:
        desk.start_runtime()
        desk.project = desk.launch("stage", "b.add(Puppet)", NODES).project
        yield desk
    finally:
        desk.close()


def order(desk, *words):
    (desk.project / "draft").write_text(json.dumps(words))
    (desk.project / "draft").rename(desk.project / "order")
    wait_for(lambda: not (desk.project / "order").exists(), f"the puppet to {words[0]}")


def start(desk, name, *arguments):
    """A recording that has begun, with its `.path`, `.stream` and the `.node_pid` of its recorder."""
    child = desk.background("record", *(arguments or ["stage/puppet/out"]), "--out", name)
    wait_for(lambda: "recording to" in child.transcript.read_text() or child.poll() is not None, "the recording")
    assert child.poll() is None, child.transcript.read_text()
    child.path, child.stream = desk.folder / name, f"record-{child.pid}"
    child.node_pid = desk.nodes(child.stream)["recorder"]["pid"]
    return child


def end(child):
    child.send_signal(signal.SIGINT)
    assert child.wait(20) == 0, child.transcript.read_text()
    return child.transcript.read_text()


def read_whole(data):
    """The metadata, and each message with its topic. Checks the CRCs, and the index against the data."""
    indexed = make_reader(io.BytesIO(data), validate_crcs=True)
    messages = [(channel.topic, message) for _, channel, message in indexed.iter_messages()]
    in_file_order = NonSeekingReader(io.BytesIO(data), validate_crcs=True).iter_messages(log_time_order=False)
    assert [message for _, message in messages] == [message for _, _, message in in_file_order]
    assert indexed.get_summary().statistics.message_count == len(messages)
    return {record.name: record.metadata for record in indexed.iter_metadata()}, messages


def numbers_before_the_cut(path):
    numbers = []
    with contextlib.suppress(EndOfFile, struct.error, ZstdError):  # by where in a record the cut is
        for record in StreamReader(io.BytesIO(path.read_bytes()), validate_crcs=True).records:
            if isinstance(record, Message):
                numbers.append(msgpack.unpackb(record.data)["i"])
    return numbers


def test_bags_timestamps_and_frames_are_kept_exactly_by_two_recordings_at_once(desk):
    whole, part = (
        start(desk, "wh%6Fle é.mcap", "--stream", "Stage"),
        start(desk, "part.mcap", "puppet/copy", "stage/puppet/copy", "--stream", "stage"),
    )
    links = desk.graph(whole.stream)["links"]
    assert [(link["source"]["port"], link["delivery_profile"], link["state"]) for link in links] == [
        ("out", "ordered", "wired"),
        ("copy", "ordered", "wired"),
    ]
    stamps = [-(2**63) + 1, -5, 0, 123_456_789, 2**63 - 1]
    with desk.suspended(whole.node_pid):  # so that it finds both links' bags at once, and takes them in order
        order(desk, "stamp", *stamps)
        order(desk, "paint")
    # A link looks empty for the instant in which it is cut, which would let the other's bag go first.
    wait_for(lambda: not any(link["metrics"]["queued"] for link in desk.graph(whole.stream)["links"]), "the reading")
    said = end(whole)
    assert "stage/puppet/out: 6 written, 0 dropped, of 6 sent" in said
    assert "wh%6Fle é.mcap: 7 bags written, 0 dropped" in said
    assert "\r" not in said

    metadata, messages = read_whole(whole.path.read_bytes())
    offset = int(metadata["tatolab"]["wall_offset_ns"])
    assert metadata["tatolab"]["version"] == "2"
    assert abs(messages[0][1].log_time / 1e9 - whole.path.stat().st_mtime) < 600
    for (topic, message), stamp in zip(messages, stamps, strict=False):
        assert topic == "stage/puppet/out"
        assert message.data == msgpack.packb({"stamp": stamp, "odd": [b"\xff", 0.1, None, "4000#1"]})
        assert layout.to_monotonic(message.publish_time, offset) == stamp

    topics, (*frames, pair, copy) = zip(*messages[len(stamps) :], strict=True)
    assert topics == (*["stage/puppet/out/frames"] * 2, "stage/puppet/out", "stage/puppet/copy")
    pair = msgpack.unpackb(pair.data)
    for i, (message, name) in enumerate(zip(frames, [pair["left"], pair["deep"][0]["right"]], strict=True)):
        assert image.decode(message.data) == (name, 3 + i, 2, random.Random(i).randbytes((3 + i) * 8), "rgba", None)
        assert message.publish_time - offset == 70 + i

    end(part)
    _, messages = read_whole(part.path.read_bytes())
    assert [message.data for _, message in messages[1:]] == [copy.data]
    assert image.decode(messages[0][1].data) == image.decode(frames[1].data)
    assert not (desk.folder / ".streamlib").exists()


def test_a_burst_at_a_slow_recorder_is_written_or_counted_where_it_was_lost(desk):
    child = start(desk, "burst.mcap")
    order(desk, "count", 0, 10)
    wait_for(lambda: desk.link(child.stream, "recorder")["metrics"]["received"] == 10, "the first bags")
    with desk.suspended(child.node_pid):
        order(desk, "count", 10, 10_000)
    said = end(child)

    metadata, messages = read_whole(child.path.read_bytes())
    expected, written = 0, 0
    for topic, message in messages:
        if topic == "stage/puppet/out/drops":
            expected += json.loads(message.data)["dropped"]
        else:
            assert msgpack.unpackb(message.data)["i"] == expected
            expected, written = expected + 1, written + 1
    assert (expected, written) == (10_000, 10 + 8000)
    assert json.loads(metadata["tatolab.totals"]["stage/puppet/out"]) == {"written": 8010, "dropped": 1990}
    assert "stage/puppet/out: 8010 written, 1990 dropped, of 10000 sent" in said
    assert "warning: 1990 bags" in said


def test_it_outlasts_a_restart_and_a_killed_recorder_leaves_what_it_had(desk):
    child = start(desk, "killed.mcap")
    order(desk, "count", 0, 3)
    wait_for(lambda: numbers_before_the_cut(child.path) == [0, 1, 2], "a flush")
    desk.call("restart", "stage")
    order(desk, "count", 3, 5)
    wait_for(lambda: numbers_before_the_cut(child.path) == [0, 1, 2, 3, 4], "a flush after the restart")
    os.kill(child.node_pid, signal.SIGKILL)
    assert child.wait(20) == 1
    assert (
        "the recorder failed: its process was killed by signal 9 (SIGKILL). killed.mcap holds what"
        in child.transcript.read_text()
    )
    assert numbers_before_the_cut(child.path) == [0, 1, 2, 3, 4]


def test_it_says_when_its_source_is_away_and_when_it_is_back(desk):
    project = desk.launch("away", "b.add(Puppet)", NODES).project
    child = start(desk, "away.mcap", "away/puppet/out")
    desk.call("stop", "away")
    desk.call("run", "-d", "--dir", project)
    wait_for(lambda: "the recorder found away/puppet/out" in child.transcript.read_text(), "the source's return")
    assert "the recorder waits for away/puppet/out: the stream away is not running" in end(child)
    desk.call("rm", "away")


def test_a_disk_that_takes_no_more_is_an_error_with_true_counts(desk):
    child = start(desk, "full.mcap")
    order(desk, "count", 0, 3)
    wait_for(lambda: numbers_before_the_cut(child.path) == [0, 1, 2], "a flush")
    resource.prlimit(child.node_pid, resource.RLIMIT_FSIZE, (20_000, 20_000))
    order(desk, "count", 3, 4, 50_000)
    assert child.wait(20) == 1
    assert "error: cannot write the recording: File too large" in child.transcript.read_text()
    assert "3 written, 1 dropped, of 4 sent" in child.transcript.read_text()
    assert numbers_before_the_cut(child.path) == [0, 1, 2]


def test_a_recording_that_is_deleted_is_an_error(desk):
    child = start(desk, "deleted.mcap")
    child.path.unlink()
    order(desk, "count", 0, 3)
    assert child.wait(20) == 1
    assert "its file was deleted" in child.transcript.read_text()


def test_a_recorder_that_is_held_up_at_its_end_finishes_its_file(desk):
    child = start(desk, "busy.mcap")
    with desk.suspended(child.node_pid):
        order(desk, "count", 0, 100)
        child.send_signal(signal.SIGINT)
        time.sleep(6)  # any other node is killed after 5 s
    assert child.wait(20) == 0, child.transcript.read_text()
    metadata, _ = read_whole(child.path.read_bytes())
    assert json.loads(metadata["tatolab.totals"]["stage/puppet/out"]) == {"written": 100, "dropped": 0}


def test_a_duration_ends_it_and_a_terminal_shows_progress(desk):
    done = desk.call("record", "stage/puppet/out", "--out", "brief.mcap", "--duration", "0.01")
    assert done.stdout == "brief.mcap: 0 bags written, 0 dropped, 0.0 MB\n"
    assert read_whole((desk.folder / "brief.mcap").read_bytes())[1] == []

    ours, theirs = pty.openpty()
    desk.env["TERM"] = "xterm"
    child, shown = desk.background("record", "--stream", "stage", "--out", "seen.mcap", stderr=theirs), b""
    while b" s, 0 bags, 0 dropped, 0.0 MB" not in shown:
        assert select.select([ours], [], [], 20)[0], shown
        shown += os.read(ours, 4096)
    end(child)
    os.close(ours)
    os.close(theirs)


def test_refusals_name_the_cause_and_leave_no_file(desk, bare_desk):
    for arguments, words in {
        "stage/puppet/out stage/puppet/cpy": "Its outputs: copy, out",
        "stage/pupet/out": "Its nodes: puppet",
        "stag/puppet/out": "stage",
        "--stream stag": "stage",
        "puppet/out": "add --stream",
    }.items():
        assert words in desk.refusal("record", *arguments.split(), "--out", "none.mcap")
    assert "--stream" in desk.call("record", "--out", "none.mcap", status=2).stderr
    assert "No such file" in desk.refusal("record", "--stream", "stage", "--out", "nowhere/none.mcap")
    assert not (desk.folder / "none.mcap").exists()

    (desk.folder / "taken.mcap").write_text("mine")
    (desk.folder / "link.mcap").symlink_to("none.mcap")
    for name in ("taken.mcap", "link.mcap"):
        assert "exists already" in desk.refusal("record", "--stream", "stage", "--out", name)
    assert (desk.folder / "taken.mcap").read_text() == "mine"

    assert "runtime" in bare_desk.refusal("record", "--stream", "stage", "--out", "none.mcap")
    assert not bare_desk.runtime_pid() and not (bare_desk.folder / "none.mcap").exists()


def new_writer(file):
    return Writer(file, [layout.Output("a", "b", "c")], started_ns=0, wall_offset_ns=0)


def test_a_bags_frames_are_always_within_the_readers_window():
    file, chance = io.BytesIO(), random.Random(1)
    writer = new_writer(file)
    for _ in range(200):
        names = [f"{slot}#1" for slot in chance.sample(range(24), chance.choice([1, 2, 16]))]
        writer.add_bag("a/b/c", msgpack.packb(names), 0, 0, [Frame(image.Image(n, 1, 1, b"rgba"), 0) for n in names])
    writer.finish()
    stored = []
    for topic, message in read_whole(file.getvalue())[1]:
        if topic == "a/b/c":
            assert set(msgpack.unpackb(message.data)) <= set(stored[-layout.FRAME_WINDOW :])
        else:
            stored.append(image.decode(message.data).surface_id)
    assert len(set(stored)) == 24


def test_memory_does_not_grow_with_the_number_of_chunks(tmp_path):
    used = []
    with (tmp_path / "long.mcap").open("wb") as file:
        writer = new_writer(file)
        tracemalloc.start()
        for i in range(600):
            writer.add_bag("a/b/c", b"\x80", i, i)
            writer.flush()
            if i in (99, 599):
                used.append(tracemalloc.get_traced_memory()[0])
        tracemalloc.stop()
        writer.finish()
    assert used[1] - used[0] < 5000  # the index alone grew by 40,000 bytes
    data = (tmp_path / "long.mcap").read_bytes()
    assert [message.log_time for _, message in read_whole(data)[1]] == list(range(600))
    indexes = [record for record in StreamReader(io.BytesIO(data)).records if isinstance(record, MessageIndex)]
    assert [index.records for index in indexes] == [[(i, 0)] for i in range(600)]


def test_a_recording_goes_on_when_its_folder_is_moved(tmp_path):
    folder, output = tmp_path / "today", layout.Output("porch", "meter", "level")
    folder.mkdir()
    with (folder / "long.mcap").open("wb") as file:
        writer = Writer(file, [output], started_ns=0, wall_offset_ns=0, spill_folder=str(folder))
        folder.rename(tmp_path / "yesterday")
        for number in range(300):
            writer.add_bag(output.address, b"\x80", number, number)
            writer.flush()
        writer.finish()
    assert len(read_whole((tmp_path / "yesterday/long.mcap").read_bytes())[1]) == 300


def test_the_sample_of_version_1_is_read_as_it_was_written():
    sample = (REPOSITORY / "tests/samples/recording-1.mcap").read_bytes()
    metadata, messages = read_whole(sample)
    assert json.loads(metadata["tatolab.totals"]["porch/meter/level"]) == {"written": 2, "dropped": 1}
    assert image.decode(messages[0][1].data) == ("7#1", 4, 2, bytes(range(32)), "rgba", None)


def test_the_sample_of_version_2_has_the_schemas_and_channels_that_are_written_today():
    sample = (REPOSITORY / "tests/samples/recording-2.mcap").read_bytes()
    file, outputs = io.BytesIO(), [layout.Output("all", "source", "out")]
    Writer(file, outputs, started_ns=0, wall_offset_ns=0).finish()
    then, now = (make_reader(io.BytesIO(data)).get_summary() for data in (sample, file.getvalue()))
    assert (now.schemas, now.channels) == (then.schemas, then.channels)
    assert (now.schemas[1].name, now.schemas[1].encoding) == ("foxglove.RawImage", "protobuf")
