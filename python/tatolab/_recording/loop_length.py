"""How long one pass through a recording lasts. Every node that loops a file works out the same answer from it."""

from .layout import Output

# Between the passes through a file that has no regular interval.
USUAL_PAUSE_NS = 100_000_000
SHORTEST_LAP_NS = 1_000_000


class _Span:
    __slots__ = ("count", "highest", "lowest")

    def __init__(self, time_ns: int) -> None:
        self.lowest = self.highest = time_ns
        self.count = 1

    def add(self, time_ns: int) -> None:
        self.count += 1
        if time_ns > self.highest:
            self.highest = time_ns
        elif time_ns < self.lowest:
            self.lowest = time_ns

    @property
    def step(self) -> int:
        return (self.highest - self.lowest) // max(self.count - 1, 1)


class Lap:
    def __init__(self) -> None:
        self._spans: dict[Output, tuple[_Span, _Span]] = {}

    def add(self, output: Output, written_ns: int, timestamp_ns: int) -> None:
        if spans := self._spans.get(output):
            spans[0].add(written_ns)
            spans[1].add(timestamp_ns)
        else:
            self._spans[output] = _Span(written_ns), _Span(timestamp_ns)

    def lengths(self) -> tuple[int, int]:
        """How much later each bag of the next pass is sent, and how much later it is stamped. Needs a bag."""
        writes, stamps = zip(*self._spans.values(), strict=True)
        pause = min((span.step for span in writes if span.step), default=USUAL_PAUSE_NS)
        written = max(span.highest for span in writes) - min(span.lowest for span in writes) + pause
        written = max(written, SHORTEST_LAP_NS)
        stamp_pause = min((span.step for span in stamps if span.step), default=1)
        stamped = max(written, max(span.highest - span.lowest for span in stamps) + stamp_pause)
        # Stamps taken from the clock must not creep ahead of it. An unpaced source's were not.
        return stamped if stamped < 2 * written else written, stamped
