"""The H.264 and H.265 encoders and decoders. Each fixture plays many scripts in one stream, which tests then judge."""

import pickle
import subprocess
from collections import defaultdict
from types import SimpleNamespace

import numpy
import pytest

from support.desk import Desk, parse, wait_for
from support.footage import KEEPER, encode, ffmpeg, kept_frames, number_of, numbered

MS = 10**6
START = 10**12
CODECS = ["h264", "h265"]
FORMATS = {"h264": "h264", "h265": "hevc"}
COLORS = numpy.array([(200, 30, 40), (30, 180, 60), (40, 50, 220), (240, 220, 20), (255, 255, 255), (0, 0, 0)])
WIDE_GAMUT = {"primaries": "bt2020", "transfer": "bt2020-10", "matrix": "identity", "range": "full"}

NODES = f"""{KEEPER}
@node
class Script:
    def __init__(self, config):
        with open(config["file"], "rb") as file:
            self.bags = pickle.load(file)

    @node.output()
    def out(self): ...

    def process(self, ctx):
        bag = self.bags.pop(0)
        if (image := bag.pop("image", None)) is not None:
            frame = ctx.new_frame(image.shape[1], image.shape[0])
            with frame.cpu() as pixels:
                pixels[:, :, :3], pixels[:, :, 3] = image, 255
            bag = frame.to_bag() | bag
        ctx.outputs.write("out", bag)
        if not self.bags:
            ctx.finish()

@node
class Packets:
    @node.input(delivery_profile="lossless")
    def inp(self): ...

    def process(self, ctx):
        bag, source = ctx.inputs.read_from_inbound_link("inp")
        if bag is not None:
            packet = EncodedVideoFrame.from_bag(bag | {{"extra": 1}})
            assert packet.to_bag() == bag
            with open("packets.pickle", "ab") as file:
                pickle.dump((source.split("/")[0], {{key: getattr(packet, key) for key in packet.__slots__}}), file)
"""

WIRING = """
    keeper, packets = b.add(Keeper), None
    for name, (codec, config) in {cases!r}.items():
        port = b.add(Script, name=name + "-script", config={{"file": name}}).output("out")
        if config is not None:
            encoder = b.add(globals()[codec.upper() + "Encoder"], name=name + "-encoder", config=config)
            b.connect(port, encoder.input("video"), delivery_profile="lossless")
            port = encoder.output("encoded_video")
            packets = packets or b.add(Packets)
            b.connect(port, packets.input("inp"))
        decoder = b.add(globals()[codec.upper() + "Decoder"], name=name)
        b.connect(port, decoder.input("encoded_video"), delivery_profile="lossless")
        b.connect(decoder.output("video"), keeper.input("video"))
"""


def play(tmp_path_factory, cases):
    """Each case is (codec, the encoder's config or None for no encoder, the bags to send)."""
    desk = Desk(tmp_path_factory.mktemp("desk").resolve())
    try:
        project = desk.write_project("codecs", WIRING.format(cases={k: v[:2] for k, v in cases.items()}), NODES)
        for name, (_, _, bags) in cases.items():
            (project / name).write_bytes(pickle.dumps(bags))
        (project / "packets.pickle").touch()
        desk.start_runtime()
        child = desk.background("dev", cwd=project)
        wait_for(lambda: "codecs" in desk.streams() or "error: " in child.transcript.read_text(), "the load", 90)
        assert "codecs" in desk.streams(), child.transcript.read_text()
        wait_for(lambda: set(desk.states("codecs").values()) == {"Stopped"}, "the end of every script", 90)
        nodes, records = desk.nodes("codecs"), desk.records("codecs", "--level", "info")
    finally:
        desk.close()
    assert not any(node["restarts"] for node in nodes.values())
    assert [record for record in records if record.get("node") == "packets" and record["level"] == "error"] == []
    frames, packets = kept_frames(project), defaultdict(list)
    with (project / "packets.pickle").open("rb") as file:
        while file.peek(1):
            source, packet = pickle.load(file)
            packets[source].append(SimpleNamespace(**packet))
    return {
        name: SimpleNamespace(
            frames=frames[name],
            packets=packets[f"{name}-encoder"],
            lost=nodes[name]["metrics"]["lost_at_source"],
            errors=nodes[name]["metrics"]["process_errors"],
            records=[record for record in records if record.get("node") in (name, f"{name}-encoder")],
        )
        for name in cases
    }


def words(case, *levels):
    return "\n".join(record["message"] for record in case.records if record["level"] in levels)


def timed(images, times_ms, **keys):
    pairs = zip(images, times_ms, strict=True)
    return [{"image": image.astype("u1"), "timestamp_ns": START + ms * MS, **keys} for image, ms in pairs]


def bars(width, height):
    return numpy.broadcast_to(COLORS[numpy.arange(width) * len(COLORS) // width], (height, width, 3))


def bar_error(pixels):
    middles = ((numpy.arange(len(COLORS)) + 0.5) * pixels.shape[1] / len(COLORS)).astype(int)
    return numpy.abs(pixels[:, middles, :3] - COLORS).max()


def slope(width, height):
    y, x = numpy.mgrid[:height, :width]
    return numpy.stack([60 + x, 200 - y, 40 + x + y], axis=-1)


SIZES = [(65, 49), (1, 1), (2, 30), (7, 5), (64, 48)]
UNEVEN_MS = [0, 10, 500, 510, 900, 995, 1500, 4000, 4000, 4100, 5000, 300, 400]
BITRATE = 100_000


@pytest.fixture(scope="module")
def encoded(tmp_path_factory):
    software, cases = {"encoder": "software"}, {}
    noise = numpy.random.default_rng(1).integers(0, 256, (100, 96, 96, 3))
    for codec in CODECS:
        shapes = timed([bars(640, 480), bars(1920, 1080)], [0, 40])
        shapes += timed([bars(192, 32)], [80], color_info=WIDE_GAMUT)
        shapes += timed([slope(*size) for size in SIZES], range(120, 320, 40))
        cases[f"{codec}-shapes"] = codec, software, shapes
        uneven = timed(numbered(len(UNEVEN_MS)), UNEVEN_MS)
        cases[f"{codec}-uneven"] = codec, software | {"keyframe_interval_seconds": 1}, uneven
        cases[f"{codec}-rate"] = codec, software | {"bitrate_bps": BITRATE}, timed(noise, range(0, 10_000, 100))
    cases["auto"] = "h264", {}, [{"i": 1}, *timed(numbered(2), [0, 40])]
    return play(tmp_path_factory, cases)


def parameter_sets(packet):
    first_bytes = {"h264": (0x67, 0x68), "h265": (0x40, 0x42, 0x44)}[packet.codec]
    return [unit.rstrip(b"\0") for unit in packet.bitstream.split(b"\0\0\1")[1:] if unit[0] in first_bytes]


def probe(packet):
    command = ["ffprobe", "-v", "error", "-f", FORMATS[packet.codec], "-show_streams", "-of", "json", "-"]
    return parse(subprocess.run(command, input=packet.bitstream, capture_output=True, check=True).stdout)["streams"][0]


@pytest.mark.parametrize("codec", CODECS)
def test_the_tags_name_the_matrix_that_was_used(encoded, codec):
    case = encoded[f"{codec}-shapes"]
    for packet, frame, matrix in zip(case.packets, case.frames, ["smpte170m", "bt709", "bt2020nc"], strict=False):
        stream = probe(packet)
        assert (stream["color_space"], stream["color_range"]) == (matrix, "tv")
        tags = {"primaries": stream["color_primaries"], "transfer": stream["color_transfer"]}
        assert packet.color_info == tags | {"matrix": matrix, "range": "limited"}
        rgb = "-sws_flags accurate_rnd+full_chroma_int -f rawvideo -pix_fmt rgb24 -"
        shown = numpy.frombuffer(ffmpeg(f"-f {FORMATS[codec]} -i -", rgb, data=packet.bitstream), "u1")
        assert bar_error(shown.reshape(packet.height, packet.width, 3)) <= 4
        assert bar_error(frame.pixels) <= 4
    assert case.frames[2].color_info == WIDE_GAMUT


@pytest.mark.parametrize("codec", CODECS)
def test_any_size_comes_back_as_it_went_in(encoded, codec):
    case = encoded[f"{codec}-shapes"]
    for packet, frame, size in zip(case.packets[3:], case.frames[3:], SIZES, strict=True):
        assert (packet.width, packet.height) == (frame.width, frame.height) == size
        assert packet.is_sync_point
        assert numpy.abs(frame.pixels[:, :, :3] - slope(*size)).max() <= 12, size
    assert (case.lost, words(case, "warn", "error")) == (0, "")


@pytest.mark.parametrize("codec", CODECS)
def test_sync_points_go_by_time_and_stamps_stay_exact(encoded, codec):
    case = encoded[f"{codec}-uneven"]
    stamps = [START + ms * MS for ms in UNEVEN_MS]
    assert [packet.timestamp_ns for packet in case.packets] == [frame.timestamp_ns for frame in case.frames] == stamps
    assert [number_of(frame) for frame in case.frames] == list(range(len(stamps)))
    assert [packet.sequence_index for packet in case.packets] == list(range(len(stamps)))
    assert [packet.group_index for packet in case.packets] == [0, 0, 0, 0, 0, 1, 1, 2, 2, 2, 3, 4, 4]
    assert [packet.sequence_index for packet in case.packets if packet.is_sync_point] == [0, 5, 7, 10, 11]
    assert {(packet.codec, packet.decode_timestamp_ns) for packet in case.packets} == {(codec, None)}
    assert probe(case.packets[5])["width"] == 64, "a sync point lacks the parameter sets"
    assert not any(record["intercepted"] or record["attrs"].get("software_encoder") for record in case.records)


@pytest.mark.parametrize("codec", CODECS)
def test_the_bit_rate_holds_at_the_true_frame_rate(encoded, codec):
    packets = encoded[f"{codec}-rate"].packets
    assert sum(8 * len(packet.bitstream) for packet in packets[20:]) / 8 == pytest.approx(BITRATE, rel=0.25)
    assert [packet.sequence_index for packet in packets if packet.is_sync_point] == [0, 20, 40, 60, 80]
    assert parameter_sets(packets[0]) == parameter_sets(packets[80]) != [], "a recording would be split"


def test_auto_says_what_it_took_and_goes_on_after_a_bag_that_is_no_frame(encoded):
    case = encoded["auto"]
    choice = [record for record in case.records if "encoder" in record["attrs"]][-1]
    assert choice["attrs"].get("software_encoder", False) == (choice["attrs"]["encoder"] == "libx264")
    assert choice["attrs"]["encoder"] in choice["message"] and words(case, "warn") == ""
    assert "auto-script/out is not a frame" in words(case, "error")
    assert [number_of(frame) for frame in case.frames] == [0, 1]


def test_hardware_that_was_asked_for_is_never_replaced(desk):
    desk.env["CUDA_VISIBLE_DEVICES"] = ""
    desk.launch("gpu", 'b.add(H264Encoder, name="encoder", config={"encoder": "nvenc"})', settle=False)
    reason = wait_for(lambda: desk.nodes("gpu")["encoder"].get("error_reason"), "the error")
    assert "cannot encode with h264_nvenc (" in reason and 'set `encoder` to "auto"' in reason


def test_a_frame_is_decoded_before_the_next_one_comes(desk):
    wiring = """
        source = b.add(TestPatternSource, config={"width": 64, "height": 48, "fps": 0.001})
        for kinds in (H264Encoder, H264Decoder), (H265Encoder, H265Decoder):
            encoder, decoder = map(b.add, kinds)
            b.connect(source.output("video"), encoder.input("video"))
            b.connect(encoder.output("encoded_video"), decoder.input("encoded_video"))
            b.connect(decoder.output("video"), b.add(Drain).input("inp"))
    """
    desk.launch("live", wiring)
    wait_for(lambda: all(link["metrics"]["received"] == 1 for link in desk.graph("live")["links"]), "both frames")


def camera_bags(folder, codec, images, options=""):
    """What a camera would send of `images`: 25 a second, with B-frames, in groups of 10."""
    library = {"h264": "libx264 -x264-params ", "h265": "libx265 -x265-params log-level=none:open-gop=0:"}[codec]
    settings = f"-c:v {library}bframes=3:b-adapt=0:scenecut=0:keyint=10 -crf 8 -pix_fmt yuv420p {options}"
    path = encode(folder / "camera.mp4", images, f"{settings} -video_track_timescale 1000")
    copy = f"-map 0 -c copy -bsf {FORMATS[codec]}_mp4toannexb"
    data = ffmpeg("-i", path, f"{copy} -f framecrc", folder / "index", f"{copy} -f data -")
    rows = [line.split(",") for line in (folder / "index").read_text().splitlines() if not line.startswith("#")]
    bags = []
    for index, (_, dts, pts, _, size, *_) in enumerate(rows):
        bag = {"bitstream": data[: int(size)], "codec": codec, "is_sync_point": index % 10 == 0}
        bag |= {"group_index": index // 10, "sequence_index": index, "width": 0, "height": 0}
        bags.append(bag | {"timestamp_ns": START + int(pts) * MS, "decode_timestamp_ns": START + int(dts) * MS})
        data = data[int(size) :]
    return bags


RAMP = numpy.broadcast_to(numpy.arange(256)[None, :, None], (16, 256, 3))

SITES = {"left": 0, "center": 0.5}  # how far a chroma sample is to the right of its first pixel


def sited(site):
    """A lossless grey image whose U rises by 6 with each column, and its V with each row."""
    v, u = numpy.mgrid[:8, :8] * 12 + [[[80 + 3]], [[80 + 6 * SITES[site]]]]
    planes = numpy.concatenate([numpy.full(256, 128), u.ravel(), v.ravel()]).astype("u1").tobytes()
    source = "-f rawvideo -pix_fmt yuv420p -s 16x16 -i -"
    options = f"-c:v libx264 -qp 0 -x264-params chromaloc={list(SITES).index(site)} -f h264 -"
    bag = {"codec": "h264", "is_sync_point": True, "group_index": 0, "sequence_index": 0, "width": 16, "height": 16}
    return bag | {"bitstream": ffmpeg(source, options, data=planes)}


@pytest.fixture(scope="module")
def decoded(tmp_path_factory):
    folder, cases = tmp_path_factory.mktemp("footage"), {}
    for codec in CODECS:
        bags = camera_bags(folder, codec, numbered(40))
        assert [bag["timestamp_ns"] for bag in bags] != sorted(bag["timestamp_ns"] for bag in bags)
        # Joins late, misses a bag, and then sees the sender start again.
        cases[f"{codec}-gaps"] = codec, None, bags[3:25] + bags[26:] + bags[:10]
        cases[f"{codec}-damage"] = codec, None, [*bags[:15], bags[15] | {"bitstream": b"\xff" * 50}, *bags[16:]]
    wrong = [{"i": 1}, bags[0], bags[0] | {"codec": "vp9"}, bags[0] | {"sequence_index": "0"}]
    cases["wrong"] = "h264", None, wrong

    colors = camera_bags(folder, "h264", [RAMP], "-vf scale=out_range=full -color_range pc")
    colors += camera_bags(folder, "h264", [RAMP])
    (untagged,) = camera_bags(folder, "h264", [bars(192, 32)], "-vf scale=out_color_matrix=bt709")
    colors.append(untagged | {"color_info": {"matrix": "bt709", "range": "limited"}})
    cases["sites"] = "h264", None, [sited(site) for site in SITES]
    cases["colors"] = "h264", None, colors

    (bag,) = camera_bags(folder, "h264", numpy.random.default_rng(1).integers(0, 256, (1, 64, 64, 3)))
    cases["cut"] = "h264", None, [bag | {"bitstream": bag["bitstream"][:-1000]}]
    return play(tmp_path_factory, cases)


def numbers(case):
    """Of its frames, each of which must have the timestamp that it was sent with."""
    found = [number_of(frame) for frame in case.frames]
    assert [frame.timestamp_ns for frame in case.frames] == [START + 40 * MS * number for number in found]
    return found


@pytest.mark.parametrize("codec", CODECS)
def test_a_decoder_waits_for_a_sync_point_and_counts_what_it_skips(decoded, codec):
    case = decoded[f"{codec}-gaps"]
    assert numbers(case) == [*range(10, 25), *range(30, 40), *range(10)]
    assert (case.lost, case.errors) == (7 + 4, 0)
    assert "skipped 7 frames" in words(case, "warn") and "skipped 4 frames" in words(case, "warn")


@pytest.mark.parametrize("codec", CODECS)
def test_damage_is_an_error_and_costs_the_rest_of_its_group(decoded, codec):
    case = decoded[f"{codec}-damage"]
    assert numbers(case) == [*range(15), *range(20, 40)]
    assert (case.lost, case.errors) == (5, 1)
    assert f"the video from {codec}-damage-script/out is damaged" in words(case, "error")


def test_an_image_that_was_patched_up_is_sent_and_reported(decoded):
    case = decoded["cut"]
    assert (len(case.frames), case.lost) == (1, 0)
    assert "may be smeared" in words(case, "error")


def test_the_wrong_bags_are_named(decoded):
    case = decoded["wrong"]
    assert (case.frames, case.lost, case.errors) == ([], 4, 4)
    for cause in "no `bitstream`", "sends h265, and this node decodes h264. Use an H265Decoder", "`codec`", "`sequence":
        assert cause in words(case, "error")


def test_both_ranges_give_every_level_and_the_bag_tags_what_the_bitstream_does_not(decoded):
    full, limited, untagged = decoded["colors"].frames
    for frame in full, limited:
        assert numpy.abs(frame.pixels[:, :, :3] - RAMP).max() <= 2
    assert bar_error(untagged.pixels) <= 4


def test_chroma_is_interpolated_from_where_the_bitstream_puts_it(decoded):
    v, u = numpy.mgrid[:16, :16] * 6 + 80 - 128
    expected = 112 * 255 / 219 + numpy.stack([1.596 * v, -0.392 * u - 0.813 * v, 2.017 * u], axis=-1)
    for frame, site in zip(decoded["sites"].frames, SITES, strict=True):
        assert numpy.abs(frame.pixels[:, :, :3] - expected)[1:-1, 1:-1].max() < 0.6, site
