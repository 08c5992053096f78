"""Version 2 of a recording, which is an MCAP file.

It starts with these, outside any chunk, so that a file that was cut short has them all:

1. The Header, whose library starts with `LIBRARY`.
2. The Metadata named `MARKER`: `version`, `wall_offset_ns` and `started_ns` (on the wall clock), each in decimal.
3. Every Schema and Channel. A Channel's metadata has its `kind`, and the `stream`, `node` and `port` of its output.

Chunks follow (zstd or uncompressed, each with a CRC and its message indexes), then the Metadata named `TOTALS`, which
maps each output's address to the JSON `{"written": n, "dropped": n}`, then MCAP's summary. An output's channels:

| `kind`   | Topic                     | A message |
|----------|---------------------------|-----------|
| `BAGS`   | `stream/node/port`        | A bag's msgpack, byte for byte. `publish_time` is its timestamp |
| `FRAMES` | `stream/node/port/frames` | A frame: see image.py. `publish_time` is the frame's own timestamp |
| `DROPS`  | `stream/node/port/drops`  | The JSON `{"dropped": n}`: so many of its bags were lost at this place |
| `ARRAYS` | `stream/node/port/arrays` | The memory of a shared array, as a frame of one row of bytes |

`log_time` is when the bag was written to its output; it never falls from one message of the file to the next. Both
times are on the wall clock, by the file's one offset, and `to_monotonic` gives back the exact signed timestamp.

Each frame that a bag names comes before that bag, and is among the last `FRAME_WINDOW` frames of the file, whatever
their channels. So a reader keeps that many, and a frame is stored again only if it is named after it has left them.
Other text that looks like a surface ID named no frame. A frame's `color_info` is in the bag, as in a running stream.

Version 1 had no `ARRAYS`, and all its frames were RGBA.
"""

import re
from typing import NamedTuple

VERSION = 2
LIBRARY = "tatolab"
EXPORT_LIBRARY = "tatolab export"  # of a file that is no recording: see exporter.py
MARKER = "tatolab"
TOTALS = "tatolab.totals"

BAGS = "bags"
FRAMES = "frames"
DROPS = "drops"
ARRAYS = "arrays"
KINDS = (BAGS, FRAMES, DROPS, ARRAYS)

FRAME_WINDOW = 16
SURFACE_ID = re.compile(r"\d+#\d+")

_CIRCLE = 1 << 64


class Output(NamedTuple):
    """What was recorded. The fields are keys of its channels' metadata."""

    stream: str
    node: str
    port: str

    @property
    def address(self) -> str:
        return "/".join(self)

    def topic(self, kind: str) -> str:
        return self.address if kind == BAGS else f"{self.address}/{kind}"


def to_wall(monotonic_ns: int, wall_offset_ns: int) -> int:
    """MCAP's times are unsigned, so one before 1970 wraps round."""
    return (monotonic_ns + wall_offset_ns) % _CIRCLE


def to_monotonic(wall_ns: int, wall_offset_ns: int) -> int:
    return (wall_ns - wall_offset_ns + _CIRCLE // 2) % _CIRCLE - _CIRCLE // 2
