"""Frames in each format and arrays in shared memory, as a Python node has them."""

import sys
import threading
import weakref

import numpy
import pytest

from support.desk import BUILD

sys.path.insert(0, str(BUILD / "python"))

from tatolab import _native
from tatolab._harness import bags
from tatolab.stream import VideoFrame, node
from tatolab.stream.testing import NodeHarness

POINT = numpy.dtype([("at", "<f4", 3), ("ring", "<u2"), ("seen", [("when", "M8[ns]"), ("by", "U2")])], align=True)


def image_in(format, width=5, height=3):
    random = numpy.random.default_rng(width)
    levels = lambda *shape: random.integers(0, 256, shape, numpy.uint8)  # noqa: E731
    half = (height + 1) // 2, (width + 1) // 2
    return {
        "rgba": levels(height, width, 4),
        "rgb": levels(height, width, 3),
        "bgr": levels(height, width, 3),
        "gray": levels(height, width),
        "gray16": random.integers(0, 65536, (height, width), numpy.uint16),
        "float32": random.random((height, width), numpy.float32),
        "nv12": (levels(height, width), levels(*half, 2)),
        "i420": (levels(height, width), levels(*half), levels(*half)),
    }[format]


FORMATS = ["rgba", "rgb", "bgr", "gray", "gray16", "float32", "nv12", "i420"]


def planes(image):
    return image if isinstance(image, tuple) else (image,)


def read(frame, format):
    with frame.cpu(format) as pixels:
        return pixels


def is_same(a, b):
    return all(x.dtype == y.dtype and numpy.array_equal(x, y) for x, y in zip(planes(a), planes(b), strict=True))


@node
class Relay:
    def setup(self, ctx):
        Relay.ctx = ctx

    @node.input(delivery_profile="lossless")
    def source(self): ...

    @node.output()
    def out(self): ...

    def process(self, ctx):
        ctx.outputs.write("out", ctx.inputs.read("source"))


@pytest.fixture
def relay():
    with NodeHarness(Relay) as harness:
        yield harness


@pytest.fixture
def ctx(relay):
    """The test acts as one of the node's threads."""
    before = _native.Harness.make_current(relay._native)
    yield Relay.ctx
    _native.Harness.make_current(before)


@pytest.mark.parametrize("most_kept", [4096, 0], ids=["in-the-pool", "as-copies"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_frame_keeps_its_format_and_every_value(relay, monkeypatch, format, most_kept):
    monkeypatch.setattr(bags, "MOST_FRAMES_KEPT", most_kept)
    image = image_in(format)
    relay.send("source", image, 7, format=format)
    relay.step()
    (bag,) = relay.sent("out")
    assert (bag["format"], bag["width"], bag["height"], bag.timestamp_ns) == (format, 5, 3, 7)
    assert bag.frame.format == format and is_same(read(bag.frame, format), image)
    assert is_same(bag.pixels, numpy.asarray(memoryview(bag.frame))) and bag.pixels.shape == (3, 5, 4)
    assert is_same(bag.pixels, numpy.from_dlpack(bag.frame))


@pytest.mark.parametrize("format", ["rgba", "rgb", "gray", "gray16", "float32"])
def test_shape_and_dtype_choose_the_format(ctx, format):
    assert ctx.frame_from(image_in(format)).format == format
    assert is_same(read(ctx.frame_from(image_in(format, 10)[:, ::2]), format), image_in(format, 10)[:, ::2])


def test_formats_mean_what_their_names_say(ctx):
    rgb = image_in("rgb")
    frame = ctx.frame_from(rgb[..., ::-1], "bgr")
    assert is_same(read(frame, "rgb"), rgb) and (read(frame, "rgba")[..., 3] == 255).all()
    assert numpy.abs(read(frame, "gray") - rgb @ [0.299, 0.587, 0.114]).max() < 0.6

    depth = ctx.frame_from(numpy.array([[0, 257, 65535]], ">u2"))
    assert read(depth, "gray").tolist() == [[0, 1, 255]]
    assert read(depth, "float32").tolist() == [[0, numpy.float32(257) / 65535, 1]]

    stacked = numpy.arange(24, dtype=numpy.uint8).reshape(6, 4)
    luma, u, v = read(ctx.frame_from(stacked, "i420"), "i420")
    assert (luma.shape, u.tolist(), v.tolist()) == ((4, 4), [[16, 17], [18, 19]], [[20, 21], [22, 23]])
    assert ctx.new_frame(1280, 720, format="nv12").yuv_info == {
        "matrix": "bt709",
        "range": "limited",
        "chroma_location": "left",
    }
    assert frame.yuv_info is None
    jpeg = {"matrix": "bt601", "range": "full", "chroma_location": "center"}
    dark = ctx.frame_from(numpy.array([[8, 8], [8, 8], [128, 128]], "u1"), "nv12", yuv_info=jpeg)
    assert dark.yuv_info == jpeg and (read(dark, "rgb") == 8).all()


@pytest.mark.parametrize("format", FORMATS)
def test_a_new_frame_is_zeros_and_is_written_only_through_its_own_format(ctx, format):
    ctx.frame_from(image_in(format), format)  # leaves its pixels in a slot that is free
    frame, other = ctx.new_frame(5, 3, format=format), "rgb" if format == "rgba" else "rgba"
    assert not any(plane.any() for plane in planes(read(frame, format)))
    before = read(frame, other).copy()
    advice = rf"read-only.*frame\.cpu\('{format}'\)"
    with pytest.raises(ValueError, match=advice), frame.cpu(other) as pixels:
        pixels[0] = 1

    with frame.cpu(format) as own:
        for plane, values in zip(planes(own), planes(image_in(format)), strict=True):
            plane[...] = values
    ctx.outputs.write("out", frame)
    assert not is_same(read(frame, other), before)
    assert is_same(read(frame, other), read(ctx.frame_from(image_in(format), format), other))
    assert not any(plane.flags.writeable for plane in planes(own))
    with pytest.raises(ValueError, match=r"read-only.*copy_frame"), frame.cpu(format) as pixels:
        planes(pixels)[0][0] = 1


def test_a_copy_is_rgba_unless_it_is_told(ctx):
    frame = ctx.frame_from(image_in("i420"), "i420", 9)
    copy = ctx.copy_frame(frame)
    assert (copy.format, copy.timestamp_ns) == ("rgba", 9) and is_same(read(copy, "rgba"), read(frame, "rgba"))
    assert read(copy, "rgba").flags.writeable
    assert is_same(read(ctx.copy_frame(frame, format="nv12"), "i420"), image_in("i420"))


def test_a_frame_is_converted_once_and_its_views_take_none_of_the_allowance(ctx):
    frames = [ctx.frame_from(image_in("nv12"), "nv12") for _ in range(250)]
    ctx.outputs.write("out", frames[0])
    views = [read(frame, format) for frame in frames for format in ("rgba", "bgr")]
    assert numpy.shares_memory(views[0], read(frames[0], "rgba"))
    assert all(is_same(view, views[index % 2]) for index, view in enumerate(views))


def test_a_call_that_looks_at_many_frames_reuses_one_view():
    @node
    class Looker(Relay):
        def process(self, ctx):
            while frame := ctx.inputs.read("source", into=VideoFrame):
                ctx.outputs.write("out", {"at": read(frame, "rgba").ctypes.data})

    with NodeHarness(Looker) as looker:
        for _ in range(10):
            looker.send("source", image_in("gray"))
        looker.step()
    assert len(looker.sent("out")) == 10 and len({bag["at"] for bag in looker.sent("out")}) == 1


def test_past_its_share_of_the_pool_a_harness_keeps_copies_of_arrays(relay, ctx, monkeypatch):
    monkeypatch.setattr(bags, "_kept", weakref.WeakSet())
    monkeypatch.setattr(bags, "MOST_FRAMES_KEPT", 2)
    for number in range(4):
        array = ctx.new_array(3, "i4")
        array[:] = number
        ctx.outputs.write("out", {"deep": [array]})
    arrays = [bag["deep"][0] for bag in relay.sent("out")]
    assert [(array[0], array.flags.owndata, array.flags.writeable) for array in arrays] == [
        (number, number >= 2, False) for number in range(4)
    ]


def test_threads_that_convert_one_frame_at_once_all_get_its_pixels(ctx):
    image = image_in("rgb", 640, 480)
    for _ in range(10):
        frame, results = ctx.frame_from(image), []
        ctx.outputs.write("out", frame)
        threads = [threading.Thread(target=lambda f=frame, r=results: r.append(read(f, "bgr"))) for _ in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        assert [is_same(result, image[..., ::-1]) for result in results] == [True] * 4


def test_a_models_input_has_its_size_layout_and_dtype(ctx):
    rgb = image_in("rgb", 8, 4)
    frame, mean = ctx.frame_from(rgb), rgb.reshape(2, 2, 4, 2, 3).mean(axis=(1, 3))
    assert is_same(frame.to_array(), rgb) and frame.to_array().flags.writeable and frame.to_array().flags.owndata
    assert numpy.abs(frame.to_array("bgr", size=(4, 2))[..., ::-1] - mean).max() <= 0.5
    assert is_same(frame.to_array(layout="chw", dtype=numpy.float32), rgb.transpose(2, 0, 1) / numpy.float32(255))
    assert is_same(frame.to_array(size=(4, 4), fit="crop"), rgb[:, 2:6])
    boxed = frame.to_array(size=(8, 8), fit="letterbox")
    assert is_same(boxed[2:6], rgb) and not boxed[:2].any() and not boxed[6:].any()
    assert (frame.to_array("gray").shape, frame.to_array("gray", layout="chw").shape) == ((4, 8), (1, 4, 8))
    assert is_same(ctx.frame_from(image_in("gray16")).to_array("gray16"), image_in("gray16"))
    metres = ctx.frame_from(numpy.array([[-1, 0.25, 5]], "f4"))
    assert metres.to_array("gray", dtype="float32").tolist() == [[0, 0.25, 1]]
    assert metres.to_array("float32").tolist() == [[-1, 0.25, 5]]


@pytest.mark.parametrize("fit", ["stretch", "letterbox", "crop"])
def test_a_box_in_a_models_input_maps_back_onto_the_frame(ctx, fit):
    image = numpy.zeros((120, 200), numpy.uint8)
    image[40:80, 80:120] = 255
    frame = ctx.frame_from(image)
    rows, columns = numpy.nonzero(frame.to_array("gray", size=(60, 60), fit=fit) > 127)
    found = [[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]]
    assert frame.map_back(found, size=(60, 60), fit=fit).tolist() == [[80, 40, 120, 80]]
    assert frame.map_back([-500, 500], size=(60, 60), fit=fit).tolist() == [0, 120]
    assert frame.map_back(numpy.empty((0, 4)), size=(60, 60), fit=fit).shape == (0, 4)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda ctx, frame: ctx.new_frame(2, 2, format="yuv"), "one of 'rgba', 'rgb',.* not 'yuv'"),
        (lambda ctx, frame: ctx.new_frame(2, 2, format="bytes"), "not 'bytes'"),
        (lambda ctx, frame: ctx.new_frame(0, 2, format="gray"), "0x2"),
        (lambda ctx, frame: ctx.new_frame(2**32 + 1, 1), "4294967297x1"),
        (lambda ctx, frame: ctx.frame_from(numpy.zeros((0, 4), "u1")), "4x0"),
        (lambda ctx, frame: ctx.frame_from(numpy.zeros((4, 4))), "not float64"),
        (lambda ctx, frame: ctx.frame_from(numpy.zeros(4, "u1")), r"shape \(4,\)"),
        (lambda ctx, frame: ctx.frame_from(image_in("rgba"), "bgr"), r"\(height, width, 3\), not uint8"),
        (lambda ctx, frame: ctx.frame_from(image_in("nv12"), "i420"), "planes"),
        (lambda ctx, frame: frame.cpu("RGB"), "not 'RGB'"),
        (lambda ctx, frame: frame.to_array("nv12"), "not 'nv12'"),
        (lambda ctx, frame: frame.to_array(size=(0, 3)), "0x3"),
        (lambda ctx, frame: frame.to_array(size=(10**5, 10**5)), "at most"),
        (lambda ctx, frame: frame.to_array(fit="pad"), "'letterbox'"),
        (lambda ctx, frame: frame.to_array(layout="nchw"), "'chw'"),
        (lambda ctx, frame: frame.to_array(dtype="float16"), "'float32', not 'float16'"),
        (lambda ctx, frame: frame.map_back([[1, 2, 3, 4, 0.9, 7]], size=(4, 4)), "boxes alone"),
        (lambda ctx, frame: ctx.new_array((2**20, 257), "u1"), "over 256 MiB"),
        (lambda ctx, frame: ctx.new_array((-1, -1), "u1"), "negative"),
    ],
)
def test_a_mistake_is_named(ctx, mistake, words):
    with pytest.raises(ValueError, match=words):
        mistake(ctx, ctx.new_frame(4, 4))


def test_a_shared_array_and_its_slices_cross_with_no_copy(relay, ctx):
    array = ctx.new_array((100, 3), "f4")
    assert not array.any()
    array[:] = numpy.arange(300).reshape(100, 3)
    sent = {"all": array, "rows": array[10:20], "flat": array.ravel(), "column": array[:, 1], "none": array[5:5]}
    assert len(_native.pack({"rows": sent["rows"]})) < 100
    ctx.outputs.write("out", sent)
    (bag,) = relay.sent("out")
    assert all(is_same(bag[key], sent[key]) for key in sent)
    assert [key for key in sent if bag[key].flags.writeable] == ["column"]
    assert numpy.shares_memory(bag["all"], bag["rows"])
    for kept in array, sent["rows"]:
        with pytest.raises(ValueError, match="read-only"):
            kept[0] = 1
    with pytest.raises(ValueError, match="WRITEABLE"):
        bag["all"].setflags(write=True)

    relay.send("source", bag)
    relay.step()
    assert numpy.shares_memory(relay.sent("out")[-1]["all"], bag["all"])


def test_a_shared_array_lives_as_long_as_any_part_of_it(relay, ctx):
    array = ctx.new_array(1000, "i8")
    array[:] = 7
    part = array[500:]
    del array
    for _ in range(20):
        ctx.new_array(1000, "i8")[:] = 1
    assert (part == 7).all()
    with pytest.raises(TypeError, match="not object"):
        ctx.new_array(3, object)


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_structured_array_arrives_with_its_dtype(relay, ctx, is_shared):
    points = (ctx.new_array if is_shared else numpy.zeros)(4, POINT)
    points[2] = ([1, 2, 3], 9, (5, "né"))
    ctx.outputs.write("out", {"points": points, "some": points[["ring"]], "one": points[2:3].reshape(())})
    (bag,) = relay.sent("out")
    assert is_same(bag["points"], points) and bag["points"].flags.writeable != is_shared
    assert bag["some"]["ring"].tolist() == [0, 0, 9, 0] and bag["one"]["seen"]["by"] == "né"


def test_arrays_that_overfill_a_bag_arrive_whole_and_writable(relay):
    sent = {"a": numpy.arange(1_500_000), "b": [numpy.full((1500, 1000), 2.5).T], "small": numpy.ones(3)}
    relay.send("source", sent)
    relay.step()
    (bag,) = relay.sent("out")
    assert is_same(bag["a"], sent["a"]) and is_same(bag["b"][0], sent["b"][0])
    assert bag["a"].flags.writeable and bag["b"][0].flags.writeable
    many = [numpy.full(100_001, number) for number in range(40)]
    relay.send("source", {"many": many})
    relay.step()
    assert is_same(tuple(relay.sent("out")[-1]["many"]), tuple(many))
    with pytest.raises(ValueError, match="over 256 MiB"):
        relay.send("source", {"huge": numpy.broadcast_to(numpy.uint8(0), 2**28 + 1)})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"<u2"', b'"|O8"'),
        (b'"itemsize": 32', b'"itemsize": 31'),
        (b'"names"', b'"nomes"'),
        (b'{"names"', b'["names"'),
        (b"\0\0\0\0\x80\0\0\0\0", b"\1\0\0\0\x80\0\0\0\0"),
        (b"\0\0\0\0\x80\0\0\0\0", b"\xff\xff\xff\xff\x80\0\0\0\0"),
        (b"\x01\x04\0\0\0\0\0\0\0", b"\x01\x05\0\0\0\0\0\0\0"),
    ],
)
def test_a_damaged_description_of_an_array_is_refused(ctx, old, new):
    array = ctx.new_array(4, POINT)
    packed = _native.pack({"points": array})
    assert old in packed and is_same(_native.unpack(packed)["points"], array)
    with pytest.raises(ValueError, match="do not fit its bytes"):
        _native.unpack(packed.replace(old, new, 1))


def test_an_arrays_memory_is_no_image(ctx):
    array = ctx.new_array(16, "u1")
    packed = _native.pack({"a": array})
    start = packed.index(b"\x02") + 1
    frame = VideoFrame.from_bag({"surface_id": packed[start + 1 : start + 1 + packed[start]].decode()})
    for look in memoryview, VideoFrame.to_array, ctx.copy_frame:
        with pytest.raises(RuntimeError, match="an array, not an image"):
            look(frame)
