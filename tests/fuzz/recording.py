"""A recording, as a replay reads it. It is refused with a reason, or gives whole messages and names each flaw."""

import io
import json
import os
import struct
import zlib
from contextlib import closing

from tatolab import _native
from tatolab._recording import image, layout
from tatolab._recording.reader import Flaw, Recording, Unreadable
from tatolab._recording.writer import Frame, Writer

OUTPUT = layout.Output("porch", "camera", "video")
CHUNK = 6


def read(data):
    """Its items and the bags that it says it has, or None if it is refused."""
    with open(os.memfd_create("recording"), "wb") as file:
        file.write(data)
        file.flush()
        path = f"/proc/self/fd/{file.fileno()}"
        try:
            recording = Recording(path)
        except Unreadable as refusal:
            assert str(refusal).startswith(f"{path} ") and str(refusal).isprintable(), refusal
            return None
    with closing(recording):
        items = list(recording.messages())
        assert list(recording.messages()) == items, "a second pass differs"
    assert recording.outputs and all(name == _native.cast_name(name) for each in recording.outputs for name in each)
    flaws = [item for item in items if isinstance(item, Flaw)]
    assert flaws or recording.written is not None
    for flaw in flaws:
        assert flaw.text.startswith(f"{path} ") and flaw.text.isprintable() and not flaw.text.endswith(": "), flaw
        assert not flaw.is_cut or flaw is items[-1]
    return items, recording.written


def check_contents(kind, data):
    try:
        if kind == layout.FRAMES:
            raw_image = image.decode(data)
            assert len(raw_image.pixels) == raw_image.width * raw_image.height * 4 > 0
        elif kind == layout.BAGS:
            assert _native.rewrite_bag(bytes(data), 0, lambda text: None) == data
            rewritten = _native.rewrite_bag(bytes(data), 1, lambda text: "1#2")
            try:
                _native.rewrite_bag(rewritten, 0, lambda text: None)
            except ValueError as error:
                raise AssertionError("rewriting damaged the bag") from error
    except ValueError as error:
        assert str(error)


def check_file(data):
    items, _ = read(data) or ([], None)
    for item in items:
        if not isinstance(item, Flaw):
            check_contents(item[0].kind, item[3])


def opening():
    file = io.BytesIO()
    Writer(file, [OUTPUT], started_ns=0, wall_offset_ns=0)
    return file.getvalue()


OPENING = opening()


def check_as_chunk(data):
    """No mutation of a file gets past a chunk's checksum, so here the input is given one."""
    body = struct.pack("<16xQIIQ", len(data), zlib.crc32(data), 0, len(data)) + data
    check_file(OPENING + struct.pack("<BQ", CHUNK, len(body)) + body)


def check_round_trip(data):
    """The input's parts are recorded. They all come back, and from a file that is cut anywhere the first ones do."""
    bags, file = data.split(b"\xff", 4), io.BytesIO()
    raw_image = image.Image("1#1", 1, 1, data[:4].ljust(4))
    writer = Writer(file, [OUTPUT], started_ns=0, wall_offset_ns=0)
    for number, bag in enumerate(bags):
        writer.add_bag(OUTPUT.address, bag, number, number, [Frame(raw_image, 0)])
        if len(bag) % 2:
            writer.flush()
    writer.add_drops(OUTPUT.address, len(data), len(bags))
    writer.finish()
    whole = file.getvalue()

    items, written = read(whole)
    frame, *middle, drops = items
    assert image.decode(frame[3]) == raw_image and json.loads(bytes(drops[3])) == {"dropped": len(data)}
    assert middle == [((OUTPUT, layout.BAGS), number, number, bag) for number, bag in enumerate(bags)]
    assert written == len(bags)

    size = zlib.crc32(data) % len(whole)
    outcome = read(whole[:size])
    assert outcome or size < len(OPENING)
    if outcome and outcome[0] != items:
        *first, flaw = outcome[0]
        assert flaw.is_cut and first == items[: len(first)]


def check(data):
    check_file(data)
    check_as_chunk(data)
    for kind in layout.FRAMES, layout.BAGS:
        check_contents(kind, data)
    check_round_trip(data)
