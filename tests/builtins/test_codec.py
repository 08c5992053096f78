"""The extension's codec, against the msgpack package and against damage."""

import collections
import contextlib
import enum
import gc
import importlib
import struct
import sys
import types

import msgpack
import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as st_numpy

from support.desk import BUILD

sys.path.insert(0, str(BUILD / "python"))
native = importlib.import_module("tatolab._native")
pack, unpack = native.pack, native.unpack

seeded = settings(max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)

EDGES = [sign * 2**bits + step for bits in (5, 7, 8, 15, 16, 31, 32) for sign in (1, -1) for step in (-1, 0, 1)]
leaves = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(2**63), 2**64 - 1),
    st.sampled_from([*EDGES, -(2**63), 2**63 - 1, 2**63, 2**64 - 1]),
    st.floats(),
    st.text(),
    st.binary(),
)
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=20)
bags = st.dictionaries(st.text(), values, max_size=5)
dtypes = st.one_of(
    st_numpy.scalar_dtypes(), st_numpy.byte_string_dtypes(min_len=1), st_numpy.unicode_string_dtypes(min_len=1)
)
arrays = st_numpy.arrays(dtypes, st_numpy.array_shapes(min_dims=0, min_side=0, max_side=4))


def nested(depth):
    value = 1
    for _ in range(depth - 1):
        value = [value]
    return {"deep": value}


def array_bag(dtype, shape, data):
    code = msgpack.unpackb(pack({"a": np.zeros(1)}))["a"].code
    body = bytes([len(dtype)]) + dtype + bytes([len(shape)]) + struct.pack(f"<{len(shape)}Q", *shape) + data
    return msgpack.packb({"a": msgpack.ExtType(code, body)})


@seeded
@given(bags)
def test_both_directions_agree_with_msgpack(bag):
    packed = msgpack.packb(bag)
    assert pack(bag) == packed
    assert repr(unpack(packed)) == repr(bag)  # by repr, so that NaN, -0.0, True and the keys' order count


@pytest.mark.parametrize("size", [15, 16, 31, 32, 255, 256, 65535, 65536])
def test_every_width_of_length(size):
    bag = {"text": "x" * size, "bytes": bytes(size), "list": [1] * size, "map": {str(i): i for i in range(size)}}
    bag["k" * size] = 1
    assert pack(bag) == msgpack.packb(bag)
    assert unpack(pack(bag)) == bag


def test_what_other_packers_may_write():
    assert unpack(msgpack.packb({"x": 0.25}, use_single_float=True)) == {"x": 0.25}
    assert unpack(b"\x81\xa1x\xa3a\xffb") == {"x": "a\ufffdb"}


@seeded
@given(arrays, st.sampled_from([lambda a: a, lambda a: a.T, lambda a: a[::-2] if a.ndim else a]))
def test_arrays_keep_dtype_shape_and_values(array, view):
    sent = view(array)
    got = unpack(pack({"a": sent}))["a"]
    assert (type(got), got.dtype, got.shape, got.tobytes()) == (np.ndarray, sent.dtype, sent.shape, sent.tobytes())
    assert got.flags.writeable and got.flags.aligned


def test_lookalikes_arrive_as_plain_values():
    ordered = collections.OrderedDict(a=1, b=2)
    ordered.move_to_end("a")
    pairs = [
        (np.float32(0.5), 0.5),
        (np.float16(2), 2.0),
        (np.longdouble(1.5), 1.5),
        (np.bool_(True), True),
        (np.int8(-3), -3),
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.str_("é"), "é"),
        (np.bytes_(b"ab"), b"ab"),
        (enum.IntEnum("Level", "LOW").LOW, 1),
        (enum.StrEnum("Side", "LEFT").LEFT, "left"),
        (collections.namedtuple("Point", "x y")(1, 2), [1, 2]),
        (bytearray(b"abc"), b"abc"),
        (memoryview(b"abcdef")[::2], b"ace"),
        (ordered, {"b": 2, "a": 1}),
        (types.MappingProxyType({"a": (1,)}), {"a": [1]}),
    ]
    for sent, expected in pairs:
        assert repr(unpack(pack(collections.ChainMap({"x": sent})))) == repr({"x": expected})


@pytest.mark.parametrize(
    ("value", "words"),
    [
        ({1}, "type set"),
        (1j, "type complex"),
        (np.datetime64(1, "ns"), "type datetime64"),
        (2**64, "64 bits"),
        (-(2**63) - 1, "64 bits"),
        ({7: "seven"}, "the key 7 is not a str"),
        (np.array([None]), "array of objects"),
        (np.zeros(1, "i4,O"), "objects"),
        (np.ma.masked_equal([1, 2], 1), "masked"),
    ],
)
def test_a_refused_value_is_named_by_its_path(value, words):
    with pytest.raises(TypeError) as refusal:
        pack({"fine": 1, "outer": [0, {"inner": value}]})
    assert "bag['outer'][1]['inner']:" in str(refusal.value) and words in str(refusal.value)


def test_other_refusals():
    with pytest.raises(TypeError, match=r"must be a mapping.*not list"):
        pack([1])
    with pytest.raises(ValueError, match=r"bag\['name'\].*not valid Unicode"):
        pack({"name": "\udcff"})
    cycle = {}
    cycle["left"] = cycle["right"] = cycle
    with pytest.raises(ValueError, match=r"bag\['left'\].*contains itself"):
        pack(cycle)


def test_the_limit_of_nesting_is_the_same_both_ways():
    assert unpack(pack(nested(128))) == nested(128)
    with pytest.raises(ValueError, match="128 deep"):
        pack(nested(129))
    with pytest.raises(ValueError, match="too deep"):
        unpack(msgpack.packb(nested(129)))


def test_the_limit_of_size_is_exact_and_is_met_early():
    room = 16 * 1024 * 1024 - 76 - 8
    assert len(pack({"x": bytes(room)})) == room + 8
    doubling = [bytes(1000)]
    for _ in range(100):
        doubling = [doubling, doubling]
    for value in (bytes(room + 1), np.broadcast_to(0.0, (10**6, 10**6)), doubling):
        with pytest.raises(ValueError, match="over 16 MiB"):
            pack({"x": value})


def test_code_that_runs_while_packing_may_pack_and_meddle():
    class Meddler(collections.UserDict):
        def keys(self):
            assert unpack(pack({"other": "bag"})) == {"other": "bag"}
            victim.clear()
            return self.data.keys()

    victim = []
    assert unpack(pack({"a": 1, "b": Meddler(c=2), "d": 3})) == {"a": 1, "b": {"c": 2}, "d": 3}
    for victim in ([Meddler(), 1], {"a": Meddler(), "b": 1}):
        with pytest.raises(RuntimeError, match="changed size"):
            pack({"victim": victim})


@seeded
@given(bags, st.data())
def test_damage_is_refused_or_read_as_msgpack_reads_it(bag, data):
    packed = bytearray(msgpack.packb(bag))
    place = data.draw(st.integers(0, len(packed) - 1))
    for cut in (packed[:place], packed + b"\0"):
        with pytest.raises(ValueError, match="cannot read the bag"):
            unpack(bytes(cut))
    packed[place] = data.draw(st.integers(0, 255))
    try:
        got = unpack(bytes(packed))
    except ValueError as refusal:
        assert "cannot read the bag" in str(refusal)
    else:
        assert repr(got) == repr(msgpack.unpackb(packed, unicode_errors="replace"))


@pytest.mark.parametrize(
    ("dtype", "shape", "size"),
    [
        (b"<i4", [3], 8),
        (b"<i4", [1], 8),
        (b"<i4", [2**62, 4], 0),
        (b"<i4", [0, 2**63], 0),
        (b"|O8", [1], 8),
        (b"<i4,O", [1], 12),
        (b"<U0", [10**9], 0),
        (b"<i3", [1], 3),
        (b"\xff", [], 1),
    ],
)
def test_an_array_that_misdescribes_itself_is_refused(dtype, shape, size):
    assert unpack(array_bag(b"<i4", [2], bytes(8)))["a"].tolist() == [0, 0]
    with pytest.raises(ValueError, match="cannot read the bag"):
        unpack(array_bag(dtype, shape, bytes(size)))


def test_no_reference_is_leaked_or_lost():
    array = np.arange(12).reshape(3, 4)
    parts = ["text" * 9, 2**40, 0.5, b"bytes", bytearray(3), array, array[:, 1], np.float32(1), (1,), {"k": []}]
    good = {"parts": parts, "proxy": types.MappingProxyType({"a": None}), "flags": [True, False] * 3}
    bad = [{"a": [parts, {"b": value}]} for value in (set(), 2**70, {1: 2}, "\udcff", np.array([None]))]
    packed = pack(good)
    damaged = [packed[:-1], packed + b"\0", b"\x81\x01\x01", b"\x90", array_bag(b"<i4", [3], b"")]

    def exercise(rounds):
        for _ in range(rounds):
            unpack(pack(good))
            for function, argument in [(pack, bag) for bag in bad] + [(unpack, data) for data in damaged]:
                with contextlib.suppress(TypeError, ValueError):
                    function(argument)
        gc.collect()
        counts = [sys.getrefcount(part) for part in [*parts, parts, good, *bad, array.dtype]]
        return counts, [sys.getrefcount(None), sys.getrefcount(True), sys.getrefcount(False), sys.getallocatedblocks()]

    (counts, totals), (counts_after, totals_after) = exercise(200), exercise(2000)
    assert counts_after == counts
    assert totals_after == pytest.approx(totals, abs=1000)
