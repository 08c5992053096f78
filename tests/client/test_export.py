"""`tatolab export`, judged by the `mcap` package's reader and a JSON Schema validator."""

import json
import math
import os
import signal
from pathlib import Path

import jsonschema
import numpy
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mcap.reader import make_reader

from support.desk import TATOLAB, is_alive, wait_for
from support.recordings import OTHER, OUT, SAMPLES, cut_in_chunk, damage_chunk, long_video, peak_mib, write
from tatolab._recording.json_bags import JsonBags

NAN = math.nan


def check_for_viewers(schema, is_item=False):
    """One type for each field, none null, and no list of lists or of bytes."""
    assert schema["type"] in ("object", "array", "number", "integer", "string", "boolean")
    assert not (is_item and (schema["type"] == "array" or "contentEncoding" in schema))
    if schema["type"] == "array":
        check_for_viewers(schema["items"], True)
    if schema["type"] == "object":
        for member in schema["properties"].values():
            check_for_viewers(member)


def checked(schema, message):
    schema, value = json.loads(schema), json.loads(message, parse_constant=pytest.fail)
    check_for_viewers(schema)
    jsonschema.Draft202012Validator(schema).validate(value)
    return value


def read(path):
    """Each topic's messages, and its schema."""
    messages, schemas = {}, {}
    with open(path, "rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            is_json = channel.message_encoding == "json"
            assert not is_json or schema.encoding == "jsonschema"
            value = checked(schema.data, message.data) if is_json else message.data
            messages.setdefault(channel.topic, []).append((message.log_time, message.publish_time, value))
            schemas[channel.topic] = schema and schema.data
    return messages, schemas


def export(desk, bags):
    """The messages, the schema's properties, and the warnings."""
    done = desk.call("export", write(desk.folder / "in.mcap", bags), "--out", "out.mcap")
    messages, schemas = read(desk.folder / "out.mcap")
    schema = json.loads(schemas[OUT])
    jsonschema.Draft202012Validator.check_schema(schema)
    return [message[2] for message in messages[OUT]], schema["properties"], done.stderr


def files_in(desk):
    return sorted(path.name for path in desk.folder.iterdir() if path.suffix != ".txt")


@pytest.mark.parametrize("version", [1, 2])
def test_frames_drops_and_times_stay_and_bags_become_json(bare_desk, version):
    sample = SAMPLES / f"recording-{version}.mcap"
    done = bare_desk.call("export", sample, "--out", "out.mcap")
    (before, old_schemas), (after, schemas) = read(sample), read(bare_desk.folder / "out.mcap")
    assert set(after) == {topic for topic in before if not topic.endswith("/arrays")}
    bags = frames = 0
    for topic, messages in after.items():
        if topic.endswith(("/frames", "/drops")):
            # Today's schema has more fields than version 1's.
            assert messages == before[topic] and (version == 1 or schemas[topic] == old_schemas[topic])
            frames += len(messages) * topic.endswith("/frames")
        else:
            assert [message[:2] for message in messages] == [message[:2] for message in before[topic]]
            assert all(isinstance(message[2], dict) for message in messages)
            bags += len(messages)
    assert done.stdout.startswith(f"out.mcap: {bags} bags, {frames} frames, ")
    if version == 1:
        assert done.stderr == "warning: porch/meter/level: the recorder dropped 1 bags\n"
    else:
        assert after["all/source/out"][0][2]["part"]["ring"] == list(range(10, 1000))
    assert files_in(bare_desk) == ["out.mcap"] and not bare_desk.runtime_pid()
    assert "is an export" in bare_desk.refusal("export", "out.mcap", "--out", "again.mcap")


def test_keys_that_come_and_go_are_all_in_the_schema(bare_desk):
    bags = [
        {"level": 1, "pose": {"x": None}, "boxes": [], "id": 2**64 - 1, "raw": b"\xff\0", "state": 1, "never": None},
        {"level": NAN, "pose": {"x": 0.5, "y": -math.inf}, "boxes": [{"label": "é"}], "state": "off", "on": True},
    ]
    messages, fields, warnings = export(bare_desk, bags)
    assert messages == [
        {"level": 1, "pose": {}, "boxes": [], "id": 2**64 - 1, "raw": "/wA=", "state": 1},
        {"pose": {"x": 0.5}, "boxes": [{"label": "é"}], "state": "off", "on": True},
    ]
    assert fields == {
        "level": {"type": "number"},
        "pose": {"type": "object", "properties": {"x": {"type": "number"}}},
        "boxes": {"type": "array", "items": {"type": "object", "properties": {"label": {"type": "string"}}}},
        "id": {"type": "number"},
        "raw": {"type": "string", "contentEncoding": "base64"},
        "on": {"type": "boolean"},
    }
    assert "NaN or infinite: 2\n" in warnings and "not in the schema: '.state'\n" in warnings


def test_arrays_become_lists_whose_items_have_one_type(bare_desk):
    cases = {
        "plain": (numpy.arange(2, dtype=">f2"), [0, 1]),
        "gaps": (numpy.array([NAN, 2, math.inf]), [{}, {"value": 2}, {}]),
        "matrix": (numpy.eye(2, dtype="u1"), [{"value": [1, 0]}, {"value": [0, 1]}]),
        "points": (numpy.array([(1, True)], [("x", "f4"), ("ok", "?")]), {"x": [1], "ok": [True]}),
        "complex": (numpy.array([1 + 2j]), {"real": [1], "imag": [2]}),
        "times": (numpy.array([5, "NaT"], "m8[s]"), [{"value": 5}, {}]),
        "words": (numpy.array(["ab"]), ["ab"]),
        "bytes": (numpy.array([b"a"]), [{"value": "YQ=="}]),
        "long": (numpy.array([1.5], numpy.longdouble), [1.5]),
        "scalar": (numpy.array(3), 3),
    }
    too_large = {"large": numpy.zeros(250_001, "u1"), "hollow": numpy.zeros((10**9, 0))}
    bags = [{name: array for name, (array, _) in cases.items()} | too_large, {"gaps": [1.5]}]
    messages, fields, warnings = export(bare_desk, bags)
    assert messages == [{name: wanted for name, (_, wanted) in cases.items()}, {"gaps": [{"value": 1.5}]}]
    assert list(fields) == list(cases) and "250,000 values: 2\n" in warnings


def test_the_schema_has_a_limit_and_the_messages_keep_every_key(bare_desk):
    bags = [{"k" * 257: 1}, {str(n): n for n in range(1200)}]
    messages, fields, warnings = export(bare_desk, bags)
    assert messages == bags and list(fields) == [str(n) for n in range(1000)] and "first 1000" in warnings


def test_the_deepest_bag_is_exported(bare_desk):
    deep = b"\x81\xa1a" + b"\x91" * 127 + b"\x07"
    done = bare_desk.call("export", write(bare_desk.folder / "in.mcap", [deep]), "--out", "out.mcap")
    assert done.stdout.startswith("out.mcap: 1 bags") and not done.stderr


KEYS = st.sampled_from(["a", "b", "value"])
LEAVES = st.none() | st.booleans() | st.integers(-(2**63), 2**64 - 1) | st.floats() | KEYS | st.binary(max_size=2)
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner), max_leaves=6)


@settings(deadline=None, database=None, derandomize=True)
@given(st.lists(st.dictionaries(KEYS, VALUES), min_size=1, max_size=4))
def test_any_bags_fit_their_schema(bags):
    channel = JsonBags()
    for bag in bags:
        channel.learn(bag)
    for bag in bags:
        assert checked(channel.schema(), channel.encode(bag)).keys() <= bag.keys()


def test_what_is_whole_in_a_broken_file_is_exported_and_the_rest_is_told(bare_desk):
    path = write(bare_desk.folder / "in.mcap", [{"n": 0}, {"n": 1}, b"\x01", (OTHER, {"n": 3}, []), {"n": 4}])
    damage_chunk(path, 1)
    cut_in_chunk(path, 4)
    damaged, bad, cut = bare_desk.call("export", path, "--out", "out.mcap").stderr.splitlines()
    assert "damaged chunk" in damaged and "it is not a map" in bad and "cut short" in cut
    messages, _ = read(bare_desk.folder / "out.mcap")
    assert {topic: [each[2] for each in found] for topic, found in messages.items()} == {
        OUT: [{"n": 0}],
        OTHER: [{"n": 3}],
    }


def test_a_refusal_overwrites_nothing_and_leaves_nothing(bare_desk):
    path = write(bare_desk.folder / "in.mcap", [{"n": 0}])
    (bare_desk.folder / "link").symlink_to("nowhere")
    (bare_desk.folder / "notes").write_text("notes")
    for out in "in.mcap", "link", "notes":
        assert f"{out} exists already" in bare_desk.refusal("export", path, "--out", out)
    assert "cannot create no/out.mcap: No such file" in bare_desk.refusal("export", path, "--out", "no/out.mcap")
    assert "cannot read none" in bare_desk.refusal("export", os.fsdecode(b"none\xff"), "--out", "out.mcap")
    assert "notes is not an MCAP file" in bare_desk.refusal("export", "notes", "--out", "out.mcap")
    assert "--out" in bare_desk.call("export", path, status=2).stderr
    assert files_in(bare_desk) == ["in.mcap", "link", "notes"] and (bare_desk.folder / "notes").read_text() == "notes"


def test_a_failed_write_leaves_nothing(bare_desk):
    bare_desk.prefix = ["prlimit", "--fsize=4096"]
    error = bare_desk.refusal("export", SAMPLES / "recording-2.mcap", "--out", "out.mcap")
    assert "cannot write out.mcap: File too large" in error and files_in(bare_desk) == []


def suspended_export(desk):
    """The command, and its Python, which has not finished."""
    path = write(desk.folder / "in.mcap", [{"values": list(range(50_000))}] * 20)
    command = desk.background("export", path, "--out", "out.mcap", start_new_session=True)
    children = Path(f"/proc/{command.pid}/task/{command.pid}/children")
    wait_for(lambda: children.read_text(), "the exporter's start")
    python = int(children.read_text())
    wait_for(lambda: b"_launch" in Path(f"/proc/{python}/cmdline").read_bytes(), "the exporter's exec")
    os.kill(python, signal.SIGSTOP)
    return command, python


def test_ctrl_c_ends_the_work_and_leaves_nothing(bare_desk):
    command, python = suspended_export(bare_desk)
    os.killpg(command.pid, signal.SIGINT)
    assert command.wait(30) == -signal.SIGINT and not is_alive(python)
    assert files_in(bare_desk) == ["in.mcap"] and command.transcript.read_text() == ""


def test_a_killed_exporter_leaves_nothing(bare_desk):
    command, python = suspended_export(bare_desk)
    os.kill(python, signal.SIGKILL)
    assert command.wait(30) == 1 and "killed" in command.transcript.read_text()
    assert files_in(bare_desk) == ["in.mcap"]


def test_a_file_that_takes_the_name_meanwhile_is_kept(bare_desk):
    command, python = suspended_export(bare_desk)
    (bare_desk.folder / "out.mcap").write_text("mine")
    os.kill(python, signal.SIGCONT)
    assert command.wait(60) == 1 and "exists already" in command.transcript.read_text()
    assert files_in(bare_desk) == ["in.mcap", "out.mcap"] and (bare_desk.folder / "out.mcap").read_text() == "mine"


def test_memory_does_not_grow_with_the_file(bare_desk):
    def peak(count):
        path = long_video(bare_desk.folder / "in.mcap", count)
        return peak_mib([TATOLAB, "export", path, "--out", bare_desk.folder / f"{count}.mcap"], bare_desk.env)

    assert peak(400) < peak(40) + 15
