from typing import Self, final

@final
class Resampler:
    """One link's audio, converted and queued. It holds one run at a time: audio with no gap, in one format."""

    def __new__(cls, sample_rate: int, channels: int, is_i16: bool, /) -> Self:
        """With 0 channels, each run keeps its own."""

    def push(self, packed: bytes, source: str, timestamp_ns: int, follows_drop: bool, /) -> bool:
        """Adds an audio bag. False, with nothing added, when the run has to be ended first."""

    def end_run(self) -> None:
        """Queues what the filter held back. The next push discards what is still queued."""

    def queued(self) -> int: ...
    def peek(self, count: int, /) -> bytes:
        """The first `count` samples, as a packed audio bag."""

    def consume(self, count: int, /) -> None: ...
