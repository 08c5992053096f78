"""`tatolab replay` and ReplaySource."""

import ast
import contextlib
import dataclasses
import io
import os
import signal
import struct
import subprocess
import sys
import time

import mcap.writer
import pytest

from support.desk import BUILD, REPOSITORY, Desk, wait_for
from support.ui import Ui, first, lines

sys.path.insert(0, str(BUILD / "python"))
from tatolab._recording import image, layout, reader, replayer, writer

MS = 1_000_000
START = 5_000 * MS
CAMERA, IMU = layout.Output("robot", "camera", "video"), layout.Output("robot", "imu", "out")

NOTES = """
@node
class Notes:
    "Writes down each bag as it came, with the pixels of the frames that it names."

    def __init__(self, config):
        self.file = open("notes.txt", "w", buffering=1)
        self.pause = config.get("pause", 0)

    @node.input(delivery_profile="ordered", capacity=1024)
    def inp(self): ...

    def pixels(self, value):
        if isinstance(value, str) and "#" in value and not value.startswith("999"):
            frame = VideoFrame.from_bag({"surface_id": value, "width": 2, "height": 1, "timestamp_ns": 0})
            return bytes(memoryview(frame))
        if isinstance(value, dict):
            return {key: self.pixels(item) for key, item in value.items()}
        return [self.pixels(item) for item in value] if isinstance(value, list) else value

    def process(self, ctx):
        from tatolab import _native

        if read := ctx.inputs._read_packed("inp"):
            packed, source, stamp, _ = read
            print((source, stamp, self.pixels(_native.unpack(packed)), packed), file=self.file)
            time.sleep(self.pause)
"""


def pack(value):
    """Each kind in its widest form, which Tatolab never writes: so a bag that was packed again would show."""
    if isinstance(value, dict):
        return struct.pack(">BI", 0xDF, len(value)) + b"".join(pack(key) + pack(item) for key, item in value.items())
    if isinstance(value, list):
        return struct.pack(">BI", 0xDD, len(value)) + b"".join(map(pack, value))
    if isinstance(value, str):
        return struct.pack(">BI", 0xDB, len(value)) + value.encode()
    return struct.pack(">Bq", 0xD3, value)


def pixels(number):
    return bytes(range(number, number + 8))


def frame(number):
    return writer.Frame(image.Image(f"70#{number}", 2, 1, pixels(number)), START + number * 10 * MS)


def recording(outputs, fill):
    file = io.BytesIO()
    out = writer.Writer(file, outputs, started_ns=START, wall_offset_ns=10**18)
    fill(out)
    out.finish()
    return file.getvalue()


def robot(out):
    """Five chunks, 10 ms apart. Each has a frame, then a reading with the same stamp."""
    for i in range(5):
        stamp = START + i * 10 * MS
        video = {"surface_id": f"70#{i}", "width": 2, "height": 1, "timestamp_ns": stamp, "more": [{"first": "70#0"}]}
        out.add_bag(CAMERA.address, pack(video), stamp, stamp + MS, [frame(i), frame(0)])
        out.add_bag(IMU.address, pack(reading(i)), stamp, stamp + MS)
        out.flush()


def reading(i):
    return {"i": i, "timestamp_ns": 7, "no frame": "999#1"}


ROBOT = recording([CAMERA, IMU], robot)


def chunk_starts(data):
    at, starts = 8, []
    while data[at] != 0x0F:
        starts += [at] * (data[at] == 0x06)
        at += 9 + int.from_bytes(data[at + 1 : at + 9], "little")
    return starts


def patched(data, at, new):
    return data[:at] + new + data[at + len(new) :]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    desk = Desk(tmp_path_factory.mktemp("replay").resolve())
    desk.start_runtime()
    yield desk
    desk.close()


def save(lab, name, data):
    path = lab.folder / "recordings" / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(data)
    return path


def notes(project, source=""):
    lines = (project / "notes.txt").read_text().split("\n")[:-1]
    return [note[1:] for note in map(ast.literal_eval, lines) if note[0].endswith(source)]


def source_wiring(ports, **config):
    wiring = f"source, notes = b.add(ReplaySource, config={config}), b.add(Notes, config={{'pause': 0.001}})\n"
    return wiring + f"for port in {ports}: b.connect(source.output(port), notes.input('inp'), capacity=1)"


def check_robot(project, count, shifted_by=None, camera=""):
    """The notes begin with `count` steps of ROBOT, which starts again after five."""
    videos, readings = notes(project, f"{camera}/video")[:count], notes(project, "/out")[:count]
    first = videos[0][0] if shifted_by is None else START + shifted_by
    stamps = [first + i * 10 * MS for i in range(count)]
    assert [stamp for stamp, _, _ in videos] == [stamp for stamp, _, _ in readings] == stamps
    assert [packed for _, _, packed in readings] == [pack(reading(i % 5)) for i in range(count)]
    assert [bag for _, bag, _ in videos] == [
        {"surface_id": pixels(i % 5), "width": 2, "height": 1, "timestamp_ns": stamp, "more": [{"first": pixels(0)}]}
        for i, stamp in enumerate(stamps)
    ]
    return first


def test_what_was_recorded_comes_back_with_the_same_bags_and_pixels(lab):
    painter = """
@node(interval_ms=5)
class Painter:
    @node.output()
    def out(self): ...

    def process(self, ctx):
        if os.path.exists("go"):
            os.remove("go")
            for i in range(40):
                frames = [ctx.new_frame(2, 1) for _ in range(2)]
                for frame in frames:
                    memoryview(frame).cast("B")[:] = os.urandom(8)
                ctx.outputs.write("out", frames[0].to_bag() | {"deep": [{"mask": frames[1].surface_id}]})
                ctx.outputs.write("out", {"i": i, "odd": [b"\\xff", 0.1, None, "999#1"]}, -i)
"""
    live = lab.launch("live", "b.connect(b.add(Painter).output('out'), b.add(Notes).input('inp'))", NOTES + painter)
    recorder = lab.background("record", "live/painter/out", "--out", "live.mcap")
    wait_for(lambda: "recording to" in recorder.transcript.read_text(), "the recording's start")
    (live.project / "go").touch()
    wait_for(lambda: len(notes(live.project)) == 80, "every bag")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(20) == 0
    lab.call("stop", "live")

    done = lab.run_to_end("later", source_wiring(["out"], path="../live.mcap", realtime=False), NOTES, "--strict")
    original, replayed = notes(live.project), notes(done.project)
    assert [note[:2] for note in replayed] == [note[:2] for note in original]
    assert replayed[1::2] == original[1::2]


def test_a_stream_that_waits_for_a_replay_gets_all_of_it_on_one_clock(lab):
    path = save(lab, "robot.mcap", ROBOT)
    wiring = """
        notes = b.add(Notes)
        for address in ("robot/camera/video", "robot/imu/out"):
            b.connect(b.remote_output(address), notes.input("inp"))
    """
    listener = lab.launch("reader", wiring, NOTES)
    before, beside = time.monotonic_ns(), set(path.parent.iterdir())
    lab.call("replay", path.name, cwd=path.parent)
    wait_for(lambda: len(notes(listener.project)) == 10, "every bag")
    assert before < check_robot(listener.project, 5) < time.monotonic_ns() - 40 * MS
    assert set(path.parent.iterdir()) == beside
    lab.call("stop", "reader")


def check_the_inspector_sees(lab):
    ui = Ui(lab)

    def surface():
        return ui.get("/api/thumbnail", channel="again/camera/video").headers["X-Surface-Id"]

    old = wait_for(surface, "a thumbnail")
    wait_for(lambda: surface() not in (old, None), "a newer thumbnail")
    (graph,) = (graph for graph in ui.ask("/api/state")["graphs"] if graph["stream"] == "again")
    assert [port["read"] for node in graph["nodes"] for port in node["ports"]["outputs"]] == [True, True]
    with ui.open("/api/bags", channel="again/imu/out") as response:
        assert "no frame" in first(lines(response), "bag")


def test_a_loop_goes_on_in_time_and_can_be_inspected(lab):
    wiring = """
        notes = b.add(Notes)
        for address in ("again/camera/video", "again/imu/out"):
            b.connect(b.remote_output(address), notes.input("inp"))
    """
    listener = lab.launch("looper", wiring, NOTES)
    replay = lab.background("replay", save(lab, "loop.mcap", ROBOT), "--loop", "--speed", "0.25", "--name", "again")
    wait_for(lambda: min(len(notes(listener.project, port)) for port in ("/video", "/out")) >= 12, "a third pass")
    check_robot(listener.project, 12)

    lab.call("restart", "again", "imu")
    seen = len(notes(listener.project, "/out"))
    wait_for(lambda: len(notes(listener.project, "/out")) > seen + 1, "bags from the restarted node")
    stamps = [stamp for stamp, _, _ in notes(listener.project, "/out")]
    assert stamps == sorted(set(stamps)) and {(stamp - stamps[0]) % (10 * MS) for stamp in stamps} == {0}
    lab.call("stop", "looper")

    graph = lab.graph("again")
    assert {node["type"] for node in graph["nodes"]} == {"tatolab.stream:ReplaySource"}
    assert graph["exposed"] == [{"node": node, "port": port, "level": "private"} for _, node, port in (CAMERA, IMU)]
    check_the_inspector_sees(lab)
    tapped = lab.ask("tap", "again/imu/out", "--count", 1, "--window", 20, "--decode")["bags"][0]["bag"]
    assert tapped == reading(tapped["i"])
    assert lab.call("exchange", "--channel", "again/camera/video", "--out", "frames").stdout.endswith(".png\n")
    lab.call("stop", "again")
    assert replay.wait(20) == 0


def test_unpaced_it_loses_nothing_and_needs_no_mcap_in_the_project(lab):
    save(lab, "robot.mcap", ROBOT)
    venv = lab.folder / "bare/.venv"
    (venv / "bin").mkdir(parents=True)
    (venv / "bin/python").symlink_to(os.path.realpath(sys.executable))
    (venv / "pyvenv.cfg").write_text(
        f"home = {os.path.dirname(os.path.realpath(sys.executable))}\ninclude-system-site-packages = false\n"
    )
    assert subprocess.run([venv / "bin/python", "-c", "import mcap"], capture_output=True, check=False).returncode

    wiring = source_wiring(["camera.video", "out"], path="../recordings/robot.mcap", realtime=False)
    done = lab.run_to_end("bare", wiring, NOTES, "--strict")
    assert len(notes(done.project)) == 10
    check_robot(done.project, 5, shifted_by=0)


def test_the_times_in_audio_and_packets_move_and_other_bytes_stay(lab):
    def fill(out):
        out.add_bag(IMU.address, pack({"samples": 0, "first_sample_timestamp_ns": START}), START, START)
        out.add_drops(IMU.address, 3, START)
        packet = {"timestamp_ns": START, "decode_timestamp_ns": START - 5, "bitstream": 0, "position_ns": 9}
        out.add_bag(IMU.address, pack(packet), START, START)
        out.add_drops(IMU.address, 4, START)

    path = save(lab, "media.mcap", recording([IMU], fill))
    wiring = source_wiring(["out"], path=str(path)).replace("capacity=1", "capacity=2")
    done = lab.run_to_end("media", wiring, NOTES, "--strict")
    (stamp, audio, _), (_, packet, _) = notes(done.project)
    assert stamp != START and audio == {"samples": 0, "first_sample_timestamp_ns": stamp}
    assert packet == {"timestamp_ns": stamp, "decode_timestamp_ns": stamp - 5, "bitstream": 0, "position_ns": 9}
    assert "the recorder dropped 7 bags of robot/imu/out" in done.stdout


def test_what_is_whole_in_a_broken_file_is_replayed_and_the_rest_is_told(lab):
    def bad_bags(out):
        deep = b"\x81\xa1a" + b"\x91" * 200 + b"\x00"
        large = pack({"a": "a" * (16 << 20)})
        for packed in (b"", b"\x01", b"\x81\xa1a", b"\x81\x01\x01", b"\x80\x00", deep, large, pack(reading(0))):
            out.add_bag(IMU.address, packed, START, START)

    chunks = chunk_starts(ROBOT)
    files = {
        "cut": ROBOT[: chunks[3] + 60],
        "flipped": patched(ROBOT, chunks[1] + 9 + 24, b"\xff\xff"),
        "huge": patched(ROBOT, chunks[2] + 1, b"\xff" * 7),
        "bomb": patched(ROBOT, chunks[4] + 9 + 16, b"\xff" * 7),
        "bags": recording([IMU], bad_bags),
        "twice": ROBOT * 2,
        "none": ROBOT[: chunks[0] + 20],
    }
    wiring = "notes = b.add(Notes)\n"
    for name, data in files.items():
        config = {"path": str(save(lab, f"{name}.mcap", data)), "realtime": False, "channels": ["imu/out"]}
        wiring += f"b.connect(b.add(ReplaySource, name={name!r}, config={config}).output('out'), notes.input('inp'))\n"
    done = lab.run_to_end("broken", wiring, NOTES)

    def told(name, level):
        return " ".join(r["message"] for r in done.records if r.get("node") == name and r["level"] == level)

    # After damage, a bag is left out if it may name a frame that was lost.
    got = {name: [bag["i"] for _, bag, _ in notes(done.project, f"{name}/out")] for name in files}
    assert (got.pop("twice"), got.pop("none")) == ([0, 1, 2, 3, 4], [])
    assert f"{len(ROBOT)} bytes after its end" in told("twice", "error") and "has no bags" in told("none", "error")
    assert got == {"cut": [0, 1, 2], "flipped": [0], "huge": [0, 1], "bomb": [0, 1, 2, 3], "bags": [0]}
    assert "was cut short" in told("cut", "warn") and not told("cut", "error")
    assert f"damaged chunk at byte {chunks[1]}" in told("flipped", "error")
    assert "left out 3 of the messages of robot/imu/out" in told("flipped", "error")
    assert "should have 10 bags, and 8 were found" in told("flipped", "error")
    assert f"damaged at byte {chunks[2]}" in told("huge", "error") and "claims" in told("bomb", "error")
    for why in ("not msgpack", "not a map", "keys is not text", "bytes follow", "too deep", "it is over 16 MiB"):
        assert why in told("bags", "error")
    assert "not all of the recording" in lab.refusal("replay", save(lab, "bags.mcap", files["bags"]))


def test_a_file_cut_or_changed_anywhere_gives_only_its_own_messages(lab):
    script = """if True:
        import os, sys
        from tatolab._recording.reader import Flaw, Recording, Unreadable

        def read(data):
            os.pwrite(file, data, 0)
            os.ftruncate(file, len(data))
            try:
                recording = Recording(f"/proc/self/fd/{file}")
            except Unreadable:
                return None, None
            items = list(recording.messages())
            recording.close()
            flaws = [item for item in items if isinstance(item, Flaw)]
            return [(item[1], bytes(item[3])) for item in items if not isinstance(item, Flaw)], flaws

        file = os.open("harmed.mcap", os.O_CREAT | os.O_RDWR)
        data, first, end = sys.stdin.buffer.read(), *map(int, sys.argv[1:])
        whole, most = read(data)[0], 0
        for at in range(0, end, 5):
            messages, flaws = read(data[:at])
            assert messages is not None or at < first, at
            if messages is not None:
                assert messages == whole[: len(messages)] and len(messages) >= most and flaws[0].is_cut, at
                most = len(messages)
            messages, flaws = read(data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :])
            assert at < first or (set(messages) <= set(whole) and (flaws or messages == whole)), at
        print(len(whole), most)
    """
    chunks = chunk_starts(ROBOT)
    command = [sys.executable, "-c", script, str(chunks[0]), str(chunks[2])]
    env = lab.env | {"PYTHONPATH": str(BUILD / "python")}
    done = subprocess.run(command, input=ROBOT, env=env, cwd=lab.folder, capture_output=True, check=False)
    assert done.stdout == b"15 6\n", done.stderr.decode()


def test_a_record_that_passes_for_another_kind_is_told_as_damage(lab):
    chunks = chunk_starts(ROBOT)
    index = chunks[1] + 9 + int.from_bytes(ROBOT[chunks[1] + 1 : chunks[1] + 9], "little")
    # An index becomes the end of the data. A chunk becomes an index, in a file with no totals to give it away.
    for at, data in {
        index: patched(ROBOT, index, b"\x0f"),
        chunks[1]: patched(ROBOT[: chunks[4]], chunks[1], b"\x07"),
    }.items():
        with contextlib.closing(reader.Recording(str(save(lab, "kind.mcap", data)))) as opened:
            *_, last = opened.messages()
        assert isinstance(last, reader.Flaw) and not last.is_cut and f"damaged at byte {at}," in last.text


def test_a_file_that_cannot_be_replayed_is_told_apart(lab):
    foreign = io.BytesIO()
    other = mcap.writer.Writer(foreign)
    other.start(profile="ros2", library="rosbag2")
    other.finish()
    files = {
        "is empty": b"",
        "is not an MCAP file": b"\0\0\0 ftypisom",
        "is an MCAP file, but not a Tatolab recording: it was written by 'rosbag2'": foreign.getvalue(),
        "is a recording in another arrangement": patched(ROBOT, chunk_starts(ROBOT)[0], b"\5"),
        "has version 3": ROBOT.replace(b"version\1\0\0\0002", b"version\1\0\0\0003"),
        "is damaged at its start": patched(ROBOT, 9, b"\xff" * 8),
    }
    for words, data in files.items():
        assert f"bad.mcap {words}" in lab.refusal("replay", save(lab, "bad.mcap", data))
    assert "No such file" in lab.refusal("replay", "missing.mcap")


def test_names_tell_the_channels_of_several_streams_apart(lab):
    outputs = [CAMERA, IMU, layout.Output("robot", "rear", "video"), layout.Output("dock", "camera", "video")]
    path = save(lab, "two.mcap", recording(outputs, robot))

    def refusal(port, **config):
        return lab.refusal(
            "run", cwd=lab.write_project("names", source_wiring([port], path=str(path), **config), NOTES)
        )

    choices = refusal("video")
    assert all(name in choices for name in ("robot.camera.video", "out", "rear.video", "dock.camera.video"))
    assert "no channel named lidar. Its channels: robot/camera/video," in refusal("out", channels=["lidar"])
    assert "several streams: robot, dock" in lab.refusal("replay", path)
    assert "loaded dock: 1 node" in lab.call("replay", path, "--stream", "dock").stdout


def test_several_streams_replay_as_one_with_each_channel_on_its_own_node(lab):
    dock = layout.Output("dock", "camera", "video")

    def fill(out):
        robot(out)
        out.add_bag(dock.address, pack({"dock": "70#9"}), START + 45 * MS, START + 46 * MS, [frame(9)])

    wiring = """
        notes = b.add(Notes)
        for address in ("both/robot.camera/video", "both/imu/out", "both/dock.camera/video"):
            b.connect(b.remote_output(address), notes.input("inp"))
    """
    listener = lab.launch("hearer", wiring, NOTES)
    lab.call("replay", save(lab, "both.mcap", recording([CAMERA, IMU, dock], fill)), "--name", "both")
    wait_for(lambda: len(notes(listener.project)) == 11, "every bag")
    first = check_robot(listener.project, 5, camera="robot.camera")
    assert [note[:2] for note in notes(listener.project, "dock.camera/video")] == [
        (first + 45 * MS, {"dock": pixels(9)})
    ]
    lab.call("stop", "hearer")


def test_nodes_explains_replay_source_as_it_is(lab):
    assert ["ReplaySource", "-", "*"] in [line.split() for line in lab.call("nodes").stdout.splitlines()]
    listed = lab.ask("nodes", "replaysource", "--json")["config"]
    assert [(key["name"], dataclasses.MISSING if key["required"] else key.get("default")) for key in listed] == [
        (field.name, field.default) for field in dataclasses.fields(replayer.ReplayConfig)
    ]


def test_the_sample_of_version_1_replays(lab):
    done = lab.call("replay", REPOSITORY / "tests/samples/recording-1.mcap", "--speed", 100)
    assert "every node has finished" in done.stdout and "cut short" not in done.stdout
