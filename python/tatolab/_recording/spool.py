"""The bounded queue and the thread between the recorder's links and its file.

A link holds 1,024 bags, which at 100,000 a second is 10 ms: less than a chunk may take to compress and write. So the
node's own thread only reads. When this queue is full it waits, and the links drop bags and count them.
"""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable

from ..stream import VideoFrame
from .image import Image
from .writer import Frame, Writer

# As `Inputs._read_arrivals` gives them.
Arrival = tuple[str, bytes, int, int, int, tuple[VideoFrame, ...]]

# What is queued must reach the disk in the last second that a stopping node has.
MOST_BYTES = 32 << 20
# What Python takes for a bag, beside its data.
BAG_OVERHEAD = 300
# So that the queue has 128 frames at most, of the 256 that a node may hold.
LEAST_FRAME_WEIGHT = MOST_BYTES // 128
FLUSH_AFTER_S = 0.2
NAP_S = 0.005


def _stored(frame: VideoFrame) -> Frame:
    return Frame(Image(frame.surface_id, frame.width, frame.height, memoryview(frame).cast("B")), frame.timestamp_ns)


class Spool:
    """`writer` is its thread's until `close` returns. That thread calls `on_failure`, after which bags are let go."""

    def __init__(self, writer: Writer, on_failure: Callable[[], None]) -> None:
        self.failure: Exception | None = None
        self._writer, self._on_failure = writer, on_failure
        self._batches: deque[tuple[list[Arrival], int]] = deque()
        self._weight = 0
        self._is_closed = False
        self._changed = threading.Condition(threading.Lock())
        self._dropped: Counter[str] = Counter()
        self._thread = threading.Thread(target=self._run, name="writer")
        self._thread.start()

    def put(self, batch: list[Arrival], size: int) -> None:
        """Returns once there is room for another."""
        weight = size + BAG_OVERHEAD * len(batch)
        for frame in batch[-1][-1]:
            weight += max(frame.width * frame.height * 4, LEAST_FRAME_WEIGHT)
        with self._changed:
            self._batches.append((batch, weight))
            self._weight += weight
            self._changed.notify()
            while self._weight > MOST_BYTES and not self.failure:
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
            if not self._batches:
                time.sleep(NAP_S)  # rather than be woken for each batch

    def _write_next(self) -> None:
        batch, weight = self._batches.popleft()
        add_bag, dropped_before = self._writer.add_bag, self._dropped
        for source, data, timestamp_ns, written_ns, dropped, frames in batch:
            if dropped and dropped > dropped_before[source]:
                self._writer.add_drops(source, dropped - dropped_before[source], written_ns)
                dropped_before[source] = dropped
            add_bag(source, data, timestamp_ns, written_ns, [_stored(frame) for frame in frames] if frames else ())
        with self._changed:
            self._weight -= weight
            self._changed.notify()
