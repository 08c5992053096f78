"""An indexed MCAP file, written in bounded memory.

It is made of the `mcap` package's records, but not by its Writer, which keeps an index entry for every chunk until the
end, and which takes several times as long over a small message.
"""

import struct
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import BinaryIO

import zstandard
from mcap import records
from mcap.data_stream import RecordBuilder
from mcap.opcode import Opcode
from mcap.writer import MCAP0_MAGIC

CHUNK_BYTES = 1 << 20
_COPY_BYTES = 1 << 18

_MESSAGE = struct.Struct("<BQHIQQ")
_MESSAGE_FIELDS_SIZE = _MESSAGE.size - 9
_MESSAGE_OPCODE = int(Opcode.MESSAGE)
_CHUNK = struct.Struct("<BQQQQII4sQ")
_INDEX_ENTRY = struct.Struct("<QQ")


def _encode(*items: records.McapRecord) -> bytes:
    builder = RecordBuilder()
    for item in items:
        item.write(builder)
    return bytes(builder.end())  # type: ignore[no-untyped-call]


def _message_index(channel: int, entries: bytearray) -> bytes:
    return struct.pack("<BQHI", Opcode.MESSAGE_INDEX, len(entries) + 6, channel, len(entries)) + entries


class Container:
    """Borrows `file`, which is empty. After an OSError it is as good as cut short, and must not be used again."""

    def __init__(
        self,
        file: BinaryIO,
        header: records.Header,
        marker: records.Metadata,
        schemas: Sequence[records.Schema],
        channels: Sequence[records.Channel],
        spill_folder: str | None,
    ) -> None:
        self.size = 0
        self.counts: Counter[int] = Counter()  # of the messages that are in the file, by channel
        self._file = file
        self._schemas, self._channels = schemas, channels
        self._compressor = zstandard.ZstdCompressor(level=1)
        self._chunk = bytearray()
        self._entries: defaultdict[int, bytearray] = defaultdict(bytearray)
        self._chunk_count = 0
        # Made now, since the folder may be moved while the recording runs.
        self._chunk_indexes = tempfile.TemporaryFile(dir=spill_folder)  # noqa: SIM115
        self._metadata_indexes: list[records.MetadataIndex] = []
        self._first_time = self._chunk_time = self._last_time = 0
        self._summary_crc = 0

        self._write(MCAP0_MAGIC + _encode(header))
        self.add_metadata(marker)
        self._write(_encode(*schemas, *channels))

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[self._file.write(rest) :]
        self._file.flush()
        self.size += len(data)

    def add_metadata(self, metadata: records.Metadata) -> None:
        data = _encode(metadata)
        self._metadata_indexes.append(records.MetadataIndex(self.size, len(data), metadata.name))
        self._write(data)

    def add(self, channel: int, log_time: int, publish_time: int, data: bytes, more: bytes | memoryview = b"") -> None:
        """A message of `data` and then `more`. A log time that would fall is raised to the last one."""
        chunk = self._chunk
        if log_time > self._last_time:
            self._last_time = log_time
        if not chunk:
            self._chunk_time = self._last_time
        self._entries[channel] += _INDEX_ENTRY.pack(self._last_time, len(chunk))
        size = _MESSAGE_FIELDS_SIZE + len(data) + len(more)
        chunk += _MESSAGE.pack(_MESSAGE_OPCODE, size, channel, 0, self._last_time, publish_time)
        chunk += data
        chunk += more
        if len(chunk) >= CHUNK_BYTES:
            self.flush()

    def flush(self) -> None:
        """Ends the chunk, and hands it to the system."""
        if not self._chunk:
            return
        plain, packed = self._chunk, self._compressor.compress(self._chunk)
        start, first, last = self.size, self._chunk_time, self._last_time
        # The package's record would copy it three times, each time into pages that malloc had just given back.
        size = _CHUNK.size - 9 + len(packed)
        self._write(
            _CHUNK.pack(Opcode.CHUNK, size, first, last, len(plain), zlib.crc32(plain), 4, b"zstd", len(packed))
        )
        self._write(packed)
        self.counts.update({channel: len(data) // _INDEX_ENTRY.size for channel, data in self._entries.items()})

        end, offsets, indexes = self.size, {}, bytearray()
        for channel, entries in self._entries.items():
            offsets[channel] = end + len(indexes)
            indexes += _message_index(channel, entries)
        self._write(bytes(indexes))
        index = records.ChunkIndex(
            end - start, start, "zstd", len(packed), last, len(indexes), offsets, first, len(plain)
        )
        self._chunk_indexes.write(_encode(index))
        if not self._chunk_count:
            self._first_time = first
        self._chunk_count += 1
        self._chunk = bytearray()
        self._entries.clear()

    def _write_summary(self, pieces: Iterable[bytes]) -> None:
        for piece in pieces:
            self._summary_crc = zlib.crc32(piece, self._summary_crc)
            self._write(piece)

    def _write_group(self, opcode: Opcode, pieces: Iterable[bytes]) -> records.SummaryOffset:
        start = self.size
        self._write_summary(pieces)
        return records.SummaryOffset(opcode, start, self.size - start)

    def _statistics(self) -> records.Statistics:
        return records.Statistics(
            attachment_count=0,
            channel_count=len(self._channels),
            channel_message_counts=self.counts,
            chunk_count=self._chunk_count,
            message_count=self.counts.total(),
            message_start_time=self._first_time,
            message_end_time=self._last_time,
            metadata_count=len(self._metadata_indexes),
            schema_count=len(self._schemas),
        )

    def finish(self) -> None:
        self.flush()
        self._write(_encode(records.DataEnd(0)))
        summary_start = self.size
        with self._chunk_indexes as indexes:
            indexes.seek(0)
            groups = [
                self._write_group(Opcode.SCHEMA, [_encode(*self._schemas)]),
                self._write_group(Opcode.CHANNEL, [_encode(*self._channels)]),
                self._write_group(Opcode.STATISTICS, [_encode(self._statistics())]),
                self._write_group(Opcode.CHUNK_INDEX, iter(lambda: indexes.read(_COPY_BYTES), b"")),
                self._write_group(Opcode.METADATA_INDEX, [_encode(*self._metadata_indexes)]),
            ]
        # The CRC is the footer's last field, and covers the others.
        footer = _encode(records.Footer(summary_start, self.size, 0))[:-4]
        self._write_summary([_encode(*groups), footer])
        self._write(struct.pack("<I", self._summary_crc) + MCAP0_MAGIC)
