"""The bounded queue and the thread between the recorder's links and its file.

A link holds 8,000 bags, which at 100,000 a second is 80 ms: less than a disk may take over a write. So the node's
own thread only reads. When this queue is full it waits, and the links drop bags and count them.
"""

import struct
import threading
import time
from collections import Counter, deque
from collections.abc import Callable

from ..stream import VideoFrame
from .image import Image, stored_format
from .writer import Frame, Writer

# The `struct heading` of src/python/arrivals.c.
HEADING = struct.Struct("=qqQII")

# What is queued must reach the disk in the last second that a stopping node has.
MAX_BYTES = 32 << 20
# What Python takes for a batch, beside its data.
BATCH_OVERHEAD = 200
# So that the queue has 128 frames at most, of the 256 that a node may hold.
LEAST_FRAME_WEIGHT = MAX_BYTES // 128
FLUSH_AFTER_S = 0.2


def _stored(frame: VideoFrame) -> Frame:
    pixels = frame._bytes(stored_format(frame.format))
    image = Image(frame.surface_id, frame.width, frame.height, pixels, frame.format, frame._yuv)
    return Frame(image, frame.timestamp_ns)


class Spool:
    """`writer` is its thread's until `close` returns. That thread calls `on_failure`, after which bags are let go."""

    def __init__(self, writer: Writer, on_failure: Callable[[], None]) -> None:
        self.failure: Exception | None = None
        self._writer, self._on_failure = writer, on_failure
        self._batches: deque[tuple[bytes, tuple[VideoFrame, ...], int]] = deque()
        self._weight = 0
        self._is_closed = False
        self._changed = threading.Condition(threading.Lock())
        self._dropped: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._run, name="writer")
        self._thread.start()

    def put(self, batch: bytes, frames: tuple[VideoFrame, ...]) -> None:
        """Returns once there is room for another."""
        weight = len(batch) + BATCH_OVERHEAD
        for frame in frames:
            weight += max(frame._nbytes, LEAST_FRAME_WEIGHT)
        with self._changed:
            self._batches.append((batch, frames, weight))
            self._weight += weight
            self._changed.notify()
            while self._weight > MAX_BYTES and not self.failure:
                self._changed.wait()

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.notify()
        self._thread.join()
        self._batches.clear()

    def _run(self) -> None:
        try:
            self._write_until_closed()
        except Exception as error:
            with self._changed:
                self.failure = error
                self._changed.notify()
            self._on_failure()

    def _write_until_closed(self) -> None:
        flush_at: float | None = None
        while not self._is_closed or self._batches:
            with self._changed:
                timeout = None if flush_at is None else flush_at - time.monotonic()
                self._changed.wait_for(lambda: self._batches or self._is_closed, timeout)
            if self._batches:
                flush_at = flush_at or time.monotonic() + FLUSH_AFTER_S
                self._write_next()
            if flush_at and time.monotonic() >= flush_at:
                self._writer.flush()
                flush_at = None

    def _write_next(self) -> None:
        batch, frames, weight = self._batches.popleft()
        end, size = 0, len(batch)
        while end < size:
            timestamp_ns, written_ns, dropped, source_size, data_size = HEADING.unpack_from(batch, end)
            start = end + HEADING.size + source_size
            source, end = batch[start - source_size : start].decode(), start + data_size
            if dropped and dropped > self._dropped[source]:
                self._writer.add_drops(source, dropped - self._dropped[source], written_ns)
                self._dropped[source] = dropped
            named = [_stored(frame) for frame in frames] if end == size else ()
            self._writer.add_bag(source, batch[start:end], timestamp_ns, written_ns, named)
        with self._changed:
            self._weight -= weight
            self._changed.notify()
