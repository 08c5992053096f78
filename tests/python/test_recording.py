"""`tatolab.recording`, and the manual's examples of reading a file."""

import os
import pickle
import re
import signal
import subprocess
import sys

import msgpack
import numpy
import pytest

from support.desk import BUILD, REPOSITORY, wait_for
from support.recordings import (
    OTHER,
    OUT,
    SAMPLES,
    WALL_OFFSET,
    cut_in_chunk,
    damage_chunk,
    frame,
    long_video,
    peak_mib,
    shared,
    write,
)

sys.path.insert(0, str(BUILD / "python"))
import tatolab.recording
from tatolab.recording import RecordingWarning

pytestmark = pytest.mark.filterwarnings("error")

ENV = os.environ | {"PYTHONPATH": str(BUILD / "python")}
FORMATS = ["rgba", "rgb", "bgr", "gray", "gray16", "float32", "nv12", "i420"]
RGBA = numpy.arange(24, dtype="u1").reshape(2, 3, 4)

SOURCE = f"""
import numpy, pickle

@node(interval_ms=20)
class Once:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        if not os.path.exists("go") or os.path.exists("sent"):
            return
        random = numpy.random.default_rng(1)
        colours = ctx.frame_from(random.integers(0, 256, (49, 65, 4), "u1"))
        frames = {{format: ctx.copy_frame(colours, format=format) for format in {FORMATS}}}
        frames["gray16"] = ctx.frame_from(random.integers(0, 65536, (49, 65), "u2"))
        frames["float32"] = ctx.frame_from(numpy.array([[-1e9, numpy.nan, 7.25]], "f4"))
        pixels = {{}}
        for format, frame in frames.items():
            with frame.cpu(format if format in ("gray16", "float32") else "rgba") as seen:
                pixels[format] = seen.copy()
        points = ctx.new_array(100, [("x", "<f4"), ("ring", "<u2", 2)])
        points["x"] = random.random(100)
        arrays = {{"shared": points[10:], "records": points[:3].copy(), "large": numpy.arange(2_200_000.0)}}
        arrays |= {{"small": numpy.eye(2), "spilled": numpy.arange(999), "empty": points[:0]}}
        ctx.outputs.write("out", {{"deep": [frames], "arrays": arrays}}, timestamp_ns=-5)
        with open("part", "wb") as file:
            pickle.dump((pixels, arrays), file)
        os.rename("part", "sent")
"""


def opened(tmp_path, items):
    return tatolab.recording.open(write(tmp_path / "take.mcap", items))


def bags_of(recording, address=OUT):
    return [bag for _, bag in recording.bags(address)]


def is_same(one, other):
    return (one.dtype, one.shape, one.tobytes()) == (other.dtype, other.shape, other.tobytes())


def run_python(code, *flags, **options):
    return subprocess.run([sys.executable, *flags, "-c", code], capture_output=True, text=True, **options)


def test_every_format_and_kind_of_array_is_as_the_node_saw_it(desk):
    project = desk.launch("all", 'b.add(Once, name="source")', SOURCE).project
    recorder = desk.background("record", "all/source/out", "--out", "take.mcap")
    wait_for(lambda: "recording to" in recorder.transcript.read_text(), "the recorder's start")
    (project / "go").touch()
    wait_for((project / "sent").exists, "the bag")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(30) == 0

    pixels, arrays = pickle.loads((project / "sent").read_bytes())
    ((stamp, bag),) = tatolab.recording.open(desk.folder / "take.mcap").bags("all/source/out")
    assert stamp == -5
    for format in FORMATS:
        found = bag["deep"][0][format]
        assert found["format"] == format and is_same(found["pixels"], pixels[format]), format
        assert found["pixels"].flags.writeable
    for name, array in arrays.items():
        assert is_same(bag["arrays"][name], array) and bag["arrays"][name].flags.writeable, name


def test_the_sample_of_version_1_opens():
    recording = tatolab.recording.open(SAMPLES / "recording-1.mcap")
    with pytest.warns(RecordingWarning, match="dropped 1 bags of porch/meter/level"):
        assert len(bags_of(recording, "porch/meter/level")) == 2
    assert bags_of(recording, "porch/camera/video")[0]["pixels"].tobytes() == bytes(range(32))
    assert recording.dropped == {"porch/camera/video": 0, "porch/meter/level": 1}


def test_the_sample_of_version_2_opens():
    with tatolab.recording.open(SAMPLES / "recording-2.mcap") as recording:
        assert recording.channels == ["all/source/out"]
        bag = bags_of(recording, "all/source/out")[0]
    assert bag["part"]["ring"].tolist() == list(range(10, 1000))
    assert bag["gray16"]["pixels"][2, 3] == 1903 and bag["i420"]["pixels"].shape == (49, 65, 4)


def test_a_frame_is_found_under_any_key_and_on_any_channel(tmp_path):
    image = frame("1#1", RGBA)
    bag = {"mask": "1#1", "own": {"surface_id": "1#1", "pixels": 6}, "label": "9#9", "surface_id": "1#1"}
    recording = opened(tmp_path, [(OTHER, {"surface_id": "1#1"}, [image]), (OUT, bag, [image])])
    (found,) = bags_of(recording)
    assert (found["surface_id"], found["label"], found["own"]["pixels"]) == ("1#1", "9#9", 6)
    for video in found, found["mask"], found["own"]["surface_id"]:
        assert is_same(video.pop("pixels"), RGBA)
    assert found["mask"] == {"surface_id": "1#1", "width": 3, "height": 2, "format": "rgba"}


def test_two_channels_are_read_at_once_from_any_folder(tmp_path, monkeypatch):
    write(tmp_path / "take.mcap", [(address, {"n": n}, []) for n in range(2) for address in (OUT, OTHER)])
    monkeypatch.chdir(tmp_path)
    recording = tatolab.recording.open("take.mcap")
    monkeypatch.chdir("/")
    pairs = list(zip(recording.bags(OUT), recording.bags(OTHER.upper()), strict=True))
    assert pairs == [((0, {"n": 0}), (1, {"n": 0})), ((2, {"n": 1}), (3, {"n": 1}))]
    assert recording.wall_offset_ns == WALL_OFFSET


def test_drops_warn_at_the_first_gap_and_are_counted(tmp_path):
    recording = opened(tmp_path, [{"n": 0}, 3, {"n": 4}, 2, {"n": 7}])
    bags = recording.bags(OUT)
    assert next(bags) == (0, {"n": 0})
    with pytest.warns(RecordingWarning, match=f"dropped 3 bags of {OUT}") as caught:
        assert [bag["n"] for _, bag in bags] == [4, 7]
    assert [warning.filename for warning in caught] == [__file__]
    assert recording.dropped == {OUT: 5, OTHER: 0} and bags_of(recording, OTHER) == []


def test_a_file_that_was_cut_short_is_read_up_to_the_cut(tmp_path):
    recording = opened(tmp_path, [{"n": n} for n in range(5)])
    cut_in_chunk(tmp_path / "take.mcap", 3)
    with pytest.warns(RecordingWarning, match="was cut short"):
        assert bags_of(recording) == [{"n": 0}, {"n": 1}, {"n": 2}]


def test_damage_costs_its_chunk_and_the_bags_whose_frames_were_in_it(tmp_path):
    video = OUT, {"surface_id": "1#1"}, [frame("1#1", RGBA)]
    recording = opened(tmp_path, [{"n": 0}, video, video, {"n": 3}])
    damage_chunk(tmp_path / "take.mcap", 1)
    with pytest.warns(RecordingWarning) as caught:
        assert bags_of(recording) == [{"n": 0}, {"n": 3}]
    chunk, bag = (str(warning.message) for warning in caught)
    assert "damaged chunk" in chunk and "was in the damaged part" in bag


@pytest.mark.parametrize(
    ("packed", "why"),
    [
        (b"\x81\xa1a", "cut short"),
        (msgpack.packb({"a": shared("2#2", 0, 1)}), "is not in the file"),
        (msgpack.packb({"a": shared("1#1", 4, 1 << 18)}), "do not fit"),
        (msgpack.packb({"a": shared("1#1", 0, 1, "|O8")}), "cannot read the bag"),
        (msgpack.packb({"a": [shared("1#1", 0, 1), shared("1#1", 0, 1 << 28)]}), "over 1 GiB"),
    ],
)
def test_a_bad_bag_is_left_out_and_told(tmp_path, packed, why):
    memory = [frame("1#1", numpy.arange(1 << 18, dtype="f4"), "bytes")]
    good = msgpack.packb({"a": shared("1#1", 8, 2)})
    recording = opened(tmp_path, [(OUT, bag, memory) for bag in (packed, packed, good)])
    with pytest.warns(RecordingWarning) as caught:
        assert [bag["a"].tolist() for bag in bags_of(recording)] == [[2, 3]]
    first, total = (str(warning.message) for warning in caught)
    assert why in first and "2 messages" in total


def test_a_wrong_address_is_refused_at_once_with_the_choices(tmp_path):
    recording = opened(tmp_path, [])
    for read in recording.bags, recording.to_pandas:
        with pytest.raises(ValueError, match=f"no channel 'lidar/scan'. Its channels: {OUT}, {OTHER}"):
            read("lidar/scan")
    with pytest.raises(TypeError, match=OUT):
        recording.bags(0)


def test_a_file_that_is_no_recording_is_refused(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"none\.mcap"):
        tatolab.recording.open(tmp_path / "none.mcap")
    with pytest.raises(ValueError, match="is not a file"):
        tatolab.recording.open(tmp_path)
    for words, data in {"is empty": b"", "is not an MCAP file": b"\0\0\0 ftypisom"}.items():
        (tmp_path / "bad.mcap").write_bytes(data)
        with pytest.raises(ValueError, match=words):
            tatolab.recording.open(tmp_path / "bad.mcap")


def test_a_table_has_flat_columns_and_exact_integers(tmp_path):
    first = {"pose": {"x": 1.5}, "at": 2**60 + 1, "scan": numpy.eye(2), "a": {"b": 1}, "a.b": 2, "id": 2**64 - 1}
    recording = opened(tmp_path, [first, {"pose": {"x": 2, "y": 3}, "scan": numpy.zeros((2, 2)), "label": "cat"}])
    table = recording.to_pandas(OUT)
    assert (table.index.name, table.index.tolist()) == ("timestamp_ns", [0, 1])
    assert list(table) == ["pose.x", "at", "scan", "a", "a.b", "id", "pose.y", "label"]
    assert table["pose.x"].tolist() == [1.5, 2] and table["label"].isna().tolist() == [True, False]
    assert (table["at"][0], table["id"][0], table["a"][0], table["a.b"][0]) == (2**60 + 1, 2**64 - 1, {"b": 1}, 2)
    assert is_same(table["scan"][0], numpy.eye(2))
    assert recording.to_pandas(OTHER).shape == (0, 0)


def test_a_table_of_video_has_no_pixels_and_one_timestamp(tmp_path):
    recording = opened(tmp_path, [(OUT, {"surface_id": "1#1", "timestamp_ns": 0}, [frame("1#1", RGBA)])])
    assert recording.to_pandas(OUT).reset_index().to_dict("list") == {"timestamp_ns": [0], "surface_id": ["1#1"]}


def test_a_projects_python_is_told_what_to_install(bare_desk):
    bare_desk.call("link-sdk")
    packages = bare_desk.folder / "packages"
    packages.mkdir()

    def install(*names):
        for name in names:
            (packages / name).symlink_to(os.path.dirname(__import__(name).__file__))

    def attempt(code):
        env = os.environ | {"PYTHONPATH": f"{bare_desk.folder}/.streamlib/sdk:{packages}"}
        return run_python(f"import tatolab.recording\n{code}", "-S", env=env)

    install("numpy")
    assert "`uv pip install mcap zstandard`" in attempt("").stderr
    install("mcap", "zstandard")
    recording = f"tatolab.recording.open({str(SAMPLES / 'recording-2.mcap')!r})"
    done = attempt(f"print(next({recording}.bags('all/source/out'))[1]['nv12']['pixels'].shape)")
    assert done.stdout == "(49, 65, 4)\n", done.stderr
    assert "`uv pip install pandas`" in attempt(f"{recording}.to_pandas('all/source/out')").stderr


def test_memory_does_not_grow_with_the_file(tmp_path):
    code = f"import sys, tatolab.recording\nfor _ in tatolab.recording.open(sys.argv[1]).bags({OUT!r}): pass"
    short, long = (peak_mib([sys.executable, "-c", code, long_video(tmp_path / "a", n)], ENV) for n in (40, 400))
    assert long < short + 15


def test_the_manuals_examples_run(tmp_path):
    ranges = numpy.arange(6, dtype="f4").reshape(2, 3)
    write(tmp_path / "night.mcap", [{"ranges": ranges}, (OTHER, {"surface_id": "1#1"}, [frame("1#1", RGBA)])])
    examples = re.findall(r"```python\n(.*?)```", (REPOSITORY / "docs/reference/recordings.md").read_text(), re.S)
    assert [run_python(code, cwd=tmp_path, env=ENV, check=True).stdout for code in examples] == [
        f"{[OUT, OTHER]}\n1 11.5\n",
        f"{WALL_OFFSET + 1} {{'surface_id': '1#1'}}\n",
        f"{ranges.tolist()}\n",
    ]
