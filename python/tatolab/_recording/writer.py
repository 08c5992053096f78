"""Writes a recording, as layout.py has it."""

import json
from collections import deque
from collections.abc import Callable, Sequence
from typing import BinaryIO, NamedTuple

from mcap.records import Channel, Header, Metadata, Schema
from mcap.writer import LIBRARY_IDENTIFIER

from . import image, layout
from .container import Container
from .layout import Output, to_wall

_DROPS_SCHEMA = {"type": "object", "properties": {"dropped": {"type": "integer"}}}
SCHEMAS = [
    Schema(1, image.schema(image.SCHEMA_NAME), "protobuf", image.SCHEMA_NAME),
    Schema(2, json.dumps(_DROPS_SCHEMA).encode(), "jsonschema", "tatolab.Drops"),
    Schema(3, image.schema(image.ARRAY_SCHEMA_NAME), "protobuf", image.ARRAY_SCHEMA_NAME),
]
# An output's channels in the order of their IDs, each with its encoding and its schema's ID.
CHANNELS = [
    (layout.BAGS, "msgpack", 0),
    (layout.FRAMES, "protobuf", 1),
    (layout.DROPS, "json", 2),
    (layout.ARRAYS, "protobuf", 3),
]


class Frame(NamedTuple):
    image: image.Image
    timestamp_ns: int


class Writer:
    """Borrows `file`, which is empty. Times are monotonic. After an OSError it must not be written to again."""

    def __init__(
        self,
        file: BinaryIO,
        outputs: Sequence[Output],
        *,
        started_ns: int,
        wall_offset_ns: int,
        spill_folder: str | None = None,
        check: Callable[[], None] = lambda: None,
    ) -> None:
        """`check` is called after each flush, and may raise."""
        self._check = check
        self._offset = wall_offset_ns
        self._ids = {output.address: 1 + len(CHANNELS) * number for number, output in enumerate(outputs)}
        self._dropped = dict.fromkeys(self._ids, 0)
        self._stored: deque[str] = deque(maxlen=layout.FRAME_WINDOW)
        channels = [
            Channel(id, output.topic(kind), encoding, {"kind": kind, **output._asdict()}, schema)
            for output in outputs
            for id, (kind, encoding, schema) in enumerate(CHANNELS, self._ids[output.address])
        ]
        facts = {"version": layout.VERSION, "wall_offset_ns": wall_offset_ns, "started_ns": started_ns + wall_offset_ns}
        marker = Metadata(layout.MARKER, {key: str(value) for key, value in facts.items()})
        header = Header(profile="", library=f"{layout.LIBRARY} {LIBRARY_IDENTIFIER}")
        self._container = Container(file, header, marker, SCHEMAS, channels, spill_folder)

    @property
    def size(self) -> int:
        return self._container.size

    def totals(self) -> dict[str, dict[str, int]]:
        """By address. Only bags that have been flushed count as written."""
        counts = self._container.counts
        return {
            address: {"written": counts[id], "dropped": self._dropped[address]} for address, id in self._ids.items()
        }

    def add_bag(
        self, address: str, data: bytes, timestamp_ns: int, written_ns: int, frames: Sequence[Frame] = ()
    ) -> None:
        """`frames` are those that the bag names."""
        if frames:
            self._add_frames(address, frames, written_ns)
        self._container.add(self._ids[address], written_ns + self._offset, to_wall(timestamp_ns, self._offset), data)

    def _add_frames(self, address: str, frames: Sequence[Frame], written_ns: int) -> None:
        named = {frame.image.surface_id: frame for frame in frames}
        missing = [name for name in named if name not in self._stored]
        # Storing the new ones may push the others out of the window.
        if not named.keys() <= set([*self._stored, *missing][-layout.FRAME_WINDOW :]):
            missing = list(named)
        for name in missing:
            stored, wall_ns = named[name].image, to_wall(named[name].timestamp_ns, self._offset)
            preamble = image.preamble(stored, wall_ns, address)
            channel = self._ids[address] + (3 if stored.format == "bytes" else 1)
            self._container.add(channel, written_ns + self._offset, wall_ns, preamble, stored.pixels)
            self._stored.append(name)

    def add_drops(self, address: str, count: int, noticed_ns: int) -> None:
        self._dropped[address] += count
        wall_ns = noticed_ns + self._offset
        self._container.add(self._ids[address] + 2, wall_ns, wall_ns, b'{"dropped": %d}' % count)

    def flush(self) -> None:
        self._container.flush()
        self._check()

    def finish(self) -> None:
        self.flush()
        totals = {address: json.dumps(counts) for address, counts in self.totals().items()}
        self._container.add_metadata(Metadata(layout.TOTALS, totals))
        self._container.finish()
