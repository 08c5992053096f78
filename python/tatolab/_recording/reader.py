"""Reads a recording from front to back, in bounded memory. Nothing in the file is trusted.

The `mcap` package's readers allocate whatever a record claims, and give up on a file that was cut short. So this walks
the records itself, and leaves the package to decode the small ones.
"""

import io
import json
import os
import re
import stat
import struct
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from typing import Any, NamedTuple

import zstandard
from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import McapError
from mcap.opcode import Opcode

from .._native import cast_name, name_was
from . import layout
from .layout import Output

MAGIC = b"\x89MCAP0\r\n"
# The largest frame, after a chunk's worth of other messages.
LARGEST_CHUNK = 272 << 20
LARGEST_OTHER_RECORD = 4 << 20

ONLY_ORIGINALS = "Only a file as `tatolab record` wrote it can be read, not a copy that another tool has rewritten"

_RECORD = struct.Struct("<BQ")
_CHUNK = struct.Struct("<16xQII")  # then the compression's name, and the size of the records
_MESSAGE = struct.Struct("<BQH4xQQ")
_MESSAGE_OPCODE = int(Opcode.MESSAGE)


class Unreadable(Exception):
    """Why nothing of the file can be read. Its cause is the OSError, if there was one."""


class Flaw(NamedTuple):
    """A place where bags are missing: the end of a file that was cut short, or else damage."""

    is_cut: bool
    text: str


class Channel(NamedTuple):
    output: Output
    kind: str


# Its channel, log time, publish time and data.
Message = tuple[Channel, int, int, memoryview]


def _decode(kind: Any, body: bytes) -> Any:
    try:
        return kind.read(ReadDataStream(io.BytesIO(body)))
    except (McapError, ValueError, struct.error):
        raise ValueError(f"its {kind.__name__} record cannot be read") from None


def _unpack_chunk(body: bytes, is_whole: bool) -> memoryview:
    """Its records. Of a chunk that was cut, as many bytes of them as can be had."""
    size, crc, name_size = _CHUNK.unpack_from(body)
    compression = body[_CHUNK.size : _CHUNK.size + name_size]
    data = memoryview(body)[_CHUNK.size + name_size + 8 :]
    if size > LARGEST_CHUNK:
        raise ValueError(f"it claims to hold {size} bytes, and the limit is {LARGEST_CHUNK}")
    if compression == b"zstd":
        data = memoryview(zstandard.ZstdDecompressor().stream_reader(data).read(size))
    elif compression:
        raise ValueError("its compression is not zstd")
    if is_whole and (len(data) != size or zlib.crc32(data) != crc):
        raise ValueError("its checksum is wrong")
    return data


def _is_message_index(opcode: int, body: bytes) -> bool:
    """No checksum covers an opcode, and a chunk's is one bit from this one. So the length of its entries must fit."""
    return opcode == Opcode.MESSAGE_INDEX and int.from_bytes(body[2:6], "little") == len(body) - 6


def decode_drops(message: memoryview) -> int:
    if count := re.fullmatch(rb'\{"dropped": ?(\d{1,19})\}', message):
        return int(count[1])
    raise ValueError("a count of drops cannot be read")


class Recording:
    """Raises Unreadable for a file that is not a recording that this version can read."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.channels: dict[int, Channel] = {}
        self.written: int | None = None  # the bags that the file says it has, once `messages` has got that far
        try:
            if not stat.S_ISREG(os.stat(path).st_mode):
                raise Unreadable(f"{path} is not a file. Name one that `tatolab record` wrote")
            with ExitStack() as on_failure:
                self._file = on_failure.enter_context(open(path, "rb"))
                self._read_opening()
                on_failure.pop_all()
        except OSError as error:
            raise Unreadable(f"cannot read {path}: {error.strerror}") from error
        except EOFError:
            raise Unreadable(f"{path} was cut short before its first bag, so there is nothing to read") from None
        except ValueError as error:
            raise Unreadable(f"{path} is damaged at its start, and cannot be read: {error}") from None
        self.outputs = list(dict.fromkeys(channel.output for channel in self.channels.values()))

    def close(self) -> None:
        self._file.close()

    def _next_record(self) -> tuple[int, bytes, bool]:
        """Its opcode, its body, and whether all of that is there. Only a chunk is returned in part."""
        head = self._file.read(_RECORD.size)
        # After a power cut, the end of a file may read as zeros.
        if len(head) < _RECORD.size or not any(head):
            raise EOFError
        opcode, size = _RECORD.unpack(head)
        limit = LARGEST_CHUNK if opcode == Opcode.CHUNK else LARGEST_OTHER_RECORD
        if size > limit:
            raise ValueError(f"a record claims {size} bytes, and the limit is {limit}")
        body = self._file.read(size)
        if len(body) < size and opcode != Opcode.CHUNK:
            raise EOFError
        return opcode, body, len(body) == size

    def _read_marker(self) -> dict[str, str]:
        magic = self._file.read(len(MAGIC))
        if not magic:
            raise Unreadable(f"{self.path} is empty. Make a recording with `tatolab record`")
        if not MAGIC.startswith(magic):
            advice = "Make one with `tatolab record`, or play a video with FileSource"
            raise Unreadable(f"{self.path} is not an MCAP file, so it is not a recording. {advice}")
        library = _decode(records.Header, self._next_record()[1]).library
        if library.startswith(layout.EXPORT_LIBRARY):
            raise Unreadable(f"{self.path} is an export, for viewers. Name the recording that it was made from")
        if library.startswith(layout.LIBRARY):
            opcode, body, _ = self._next_record()
            if opcode == Opcode.METADATA and (marker := _decode(records.Metadata, body)).name == layout.MARKER:
                return dict(marker.metadata)
        raise Unreadable(
            f"{self.path} is an MCAP file, but not a Tatolab recording: it was written by {library[:80]!r}. "
            + ONLY_ORIGINALS
        )

    def _read_opening(self) -> None:
        marker = self._read_marker()
        try:
            if (version := int(marker["version"])) > layout.VERSION:
                raise Unreadable(
                    f"{self.path} has version {version} of the layout of recordings, and this Tatolab reads up to "
                    f"version {layout.VERSION}. Upgrade Tatolab"
                )
            self.wall_offset_ns = int(marker["wall_offset_ns"])
        except (KeyError, ValueError):
            raise ValueError("its version or its clock cannot be read") from None
        try:
            while self._file.peek(1)[:1] in (bytes([Opcode.SCHEMA]), bytes([Opcode.CHANNEL])):
                opcode, body, _ = self._next_record()
                if opcode == Opcode.CHANNEL:
                    self._add_channel(_decode(records.Channel, body))
        except EOFError:
            self.channels.clear()
        # Other writers put channels inside chunks, or messages outside them.
        if self._file.peek(1)[:1] == bytes([Opcode.MESSAGE if self.channels else Opcode.CHUNK]):
            raise Unreadable(f"{self.path} is a recording in another arrangement. {ONLY_ORIGINALS}")
        if not self.channels:
            raise EOFError
        self._first_chunk = self._file.tell()

    def _add_channel(self, channel: records.Channel) -> None:
        output = Output(*(cast_name(channel.metadata.get(key, "")) for key in Output._fields))
        if not all(output) or channel.metadata.get("kind") not in layout.KINDS:
            raise ValueError("a channel does not say what it holds")
        self.channels[channel.id] = Channel(output, channel.metadata["kind"])

    def _messages_in(self, data: memoryview, is_whole: bool) -> Iterator[Message]:
        at = 0
        while at + _MESSAGE.size <= len(data):
            opcode, size, channel, log_time, publish_time = _MESSAGE.unpack_from(data, at)
            start, end = at + _MESSAGE.size, at + _RECORD.size + size
            if opcode != _MESSAGE_OPCODE or not start <= end <= len(data) or channel not in self.channels:
                break
            yield self.channels[channel], log_time, publish_time, data[start:end]
            at = end
        if is_whole and at != len(data):
            raise ValueError("it holds something that is not a message of its channels")

    def _chunk(self, at: int, body: bytes, is_whole: bool) -> Iterator[Message | Flaw]:
        try:
            yield from self._messages_in(_unpack_chunk(body, is_whole), is_whole)
        except (ValueError, struct.error, zstandard.ZstdError) as error:
            if is_whole:
                yield Flaw(False, f"{self.path} has a damaged chunk at byte {at}, whose bags are left out: {error}")

    def _note_totals(self, metadata: records.Metadata) -> None:
        if metadata.name == layout.TOTALS:
            try:
                self.written = sum(int(json.loads(counts)["written"]) for counts in metadata.metadata.values())
            except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
                raise ValueError("its totals cannot be read") from None

    def _is_complete(self) -> bool:
        self._file.seek(-len(MAGIC), os.SEEK_END)
        return self._file.read() == MAGIC

    def _bytes_after_end(self) -> int:
        """Steps over the summary, which may be cut short."""
        while len(head := self._file.read(_RECORD.size)) == _RECORD.size and any(head):
            opcode, size = _RECORD.unpack(head)
            at = self._file.seek(min(size, LARGEST_CHUNK), os.SEEK_CUR)
            if opcode == Opcode.FOOTER:
                return max(0, self._file.seek(0, os.SEEK_END) - at - len(MAGIC))
        return 0

    def messages(self) -> Iterator[Message | Flaw]:
        """From the start. A damaged chunk is passed over, and any other flaw is the last item."""
        at = self._file.seek(self._first_chunk)
        try:
            while (record := self._next_record())[0] != Opcode.DATA_END:
                opcode, body, is_whole = record
                if opcode == Opcode.CHUNK:
                    yield from self._chunk(at, body, is_whole)
                elif opcode == Opcode.METADATA:
                    self._note_totals(_decode(records.Metadata, body))
                elif not _is_message_index(opcode, body):
                    raise ValueError("a record is of no known kind")
                if not is_whole:
                    raise EOFError
                at = self._file.tell()
            if self.written is None:
                raise ValueError("its bags end before its totals")
            if extra := self._bytes_after_end():
                yield Flaw(
                    False, f"{self.path} has {extra} bytes after its end, as of a second file. They are left out"
                )
            return
        except EOFError:
            why = "a record runs past the end" if self._is_complete() else ""
        except (ValueError, OSError) as error:
            why = str(error)
        if why:
            yield Flaw(False, f"{self.path} is damaged at byte {at}, and is read up to there: {why}")
        else:
            yield Flaw(True, f"{self.path} was cut short, as by a kill or a full disk, and is read up to the cut")


def named(outputs: Collection[Output], address: str, start: int | None = None) -> list[Output]:
    """Those that have the steps of `address` from `start`, or at their end. An old file has former spellings."""
    steps = tuple(map(cast_name, address.split("/")))
    part = slice(-len(steps), None) if start is None else slice(start, start + len(steps))
    candidates = [output for output in outputs if len(output[part]) == len(steps)]
    return [output for output in candidates if tuple(output[part]) == steps] or [
        output
        for output in candidates
        if all(step == old or name_was(step, old) for step, old in zip(steps, output[part], strict=True))
    ]
