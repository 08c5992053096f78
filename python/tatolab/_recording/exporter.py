"""The work of `tatolab export`, for src/client/record/export.c: a copy of a recording that viewers can plot.

The copy has the recording's topics and times. Frames and drops are as they were, and bags are JSON. The memory of
shared arrays is not copied, since the bags now hold their values.
"""

import json
import os
import sys
from collections import Counter
from contextlib import closing
from itertools import islice
from typing import Any, BinaryIO

from mcap import records
from mcap.writer import LIBRARY_IDENTIFIER

from . import layout, writer
from .container import Container
from .decoder import decode
from .json_bags import JsonBags
from .reader import Channel, Flaw, Recording, Unreadable

MARKER = "tatolab.export"
MAX_WARNINGS = 50


class _Export:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._bags = {output: JsonBags() for output in recording.outputs}
        self._counts: Counter[Channel] = Counter()
        self._warnings: list[str] = []
        self._warning_count = 0

    def _warn(self, text: str) -> None:
        self._warning_count += 1
        if self._warning_count <= MAX_WARNINGS:
            self._warnings.append(text)

    def survey(self) -> None:
        dropped: Counter[layout.Output] = Counter()
        for item in decode(self._recording, self._bags, wants_pixels=False):
            if isinstance(item, Flaw):
                self._warn(item.text)
                continue
            channel, _, _, value = item
            self._counts[channel] += 1
            if channel.kind == layout.BAGS:
                self._bags[channel.output].learn(value)
            elif channel.kind == layout.DROPS:
                dropped[channel.output] += value
        for output, count in dropped.items():
            self._warn(f"{output.address}: the recorder dropped {count} bags")

    def _describe(self) -> tuple[list[records.Schema], dict[Channel, records.Channel]]:
        """An empty topic of frames or drops would only clutter a viewer's lists."""
        schemas: dict[int, records.Schema] = {}
        channels: dict[Channel, records.Channel] = {}
        for own_id, (output, bags) in enumerate(self._bags.items(), len(writer.SCHEMAS) + 1):
            for kind, encoding, id in writer.CHANNELS:
                if kind == layout.BAGS:
                    encoding, id = "json", own_id
                    schemas[id] = records.Schema(id, bags.schema(), "jsonschema", ".".join(("tatolab", *output)))
                elif kind != layout.ARRAYS and self._counts[Channel(output, kind)]:
                    schemas[id] = next(schema for schema in writer.SCHEMAS if schema.id == id)
                else:
                    continue
                about = {"kind": kind, **output._asdict()}
                channel = records.Channel(len(channels) + 1, output.topic(kind), encoding, about, id)
                channels[Channel(output, kind)] = channel
            for text in bags.warnings():
                self._warn(f"{output.address}: {text}")
        return list(schemas.values()), channels

    def write(self, file: BinaryIO, folder: str) -> None:
        schemas, channels = self._describe()
        header = records.Header(profile="", library=f"{layout.EXPORT_LIBRARY} {LIBRARY_IDENTIFIER}")
        marker = records.Metadata(MARKER, {"wall_offset_ns": str(self._recording.wall_offset_ns)})
        container = Container(file, header, marker, schemas, list(channels.values()), folder)
        items = decode(self._recording, self._bags, wants_pixels=False)
        messages = (item for item in items if not isinstance(item, Flaw))
        # A file that is still being recorded has grown since the survey, by bags that the schemas may not fit.
        left = self._counts.total()
        for channel, log_time, publish_time, value in islice(messages, left):
            left -= 1
            if channel.kind == layout.BAGS:
                value = self._bags[channel.output].encode(value)
            elif channel.kind == layout.DROPS:
                value = b'{"dropped": %d}' % value
            if channel in channels:
                container.add(channels[channel].id, log_time, publish_time, value)
        if left:
            raise Unreadable(f"{self._recording.path} shrank while it was being exported")
        container.finish()

    def answer(self, size: int) -> dict[str, Any]:
        totals: Counter[str] = Counter()
        for channel, count in self._counts.items():
            totals[channel.kind] += count
        more = self._warning_count - len(self._warnings)
        return {
            "result": {"bags": totals[layout.BAGS], "frames": totals[layout.FRAMES], "bytes": size},
            "warnings": [*self._warnings, f"and {more} more"] if more else self._warnings,
        }


def _export(path: str, draft: str) -> dict[str, Any]:
    with closing(Recording(path)) as recording, open(draft, "r+b", buffering=0) as file:
        export = _Export(recording)
        export.survey()
        export.write(file, os.path.dirname(draft) or ".")
        os.fsync(file.fileno())  # or a power cut could leave a part of it under its real name
        return export.answer(file.tell())


def main(path: str, draft: str, out: str) -> int:
    """Fills `draft`, which is empty and will be named `out`, and prints the answer."""
    try:
        answer = _export(path, draft)
    except Unreadable as error:
        answer = {"error": str(error)}
    except OSError as error:
        answer = {"error": f"cannot write {out}: {error.strerror}"}
    # A path need not be UTF-8.
    sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode(errors="replace"))
    return 0
