"""The node behind `ReplaySource`."""

import itertools
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from time import monotonic_ns
from typing import Any

from .. import _native
from .._load import Refusal
from ..stream import Context, log, node
from . import layout
from .bag_rewriter import BagRewriter, moved
from .layout import Output, to_monotonic
from .loop_length import Lap
from .reader import Flaw, Recording, Unreadable, decode_drops, named

SLOWEST, FASTEST = 0.001, 1_000_000
# From the stream's start to the first bag: time to read a chunk, so that a replay does not begin with a burst.
LEAD_NS = 50_000_000
MESSAGES_PER_CALL = 64

# When `process` is next due, or what it is to raise.
Step = int | Exception


class DamagedRecording(Exception):
    """Raised from `process` after the first pass, so that `graph` and `--strict` see what the log has told."""


@dataclass
class ReplayConfig:
    path: str
    realtime: bool = True
    speed: float = 1.0
    loop: bool = False
    channels: list[str] | None = None


def open_recording(path: str) -> Recording:
    try:
        return Recording(os.path.expanduser(path))
    except Unreadable as error:
        raise Refusal(str(error)) from None


def choose(recording: Recording, channels: list[str] | None) -> list[Output]:
    """A channel is an address, or the end of one."""
    chosen: set[Output] = set()
    for channel in channels or []:
        found = named(recording.outputs, channel)
        if not found:
            choices = ", ".join(output.address for output in recording.outputs)
            raise Refusal(f"{recording.path} has no channel named {channel}. Its channels: {choices}")
        chosen.update(found)
    return [output for output in recording.outputs if output in chosen or not channels]


def shortest_names(addresses: list[tuple[str, ...]]) -> list[str]:
    """For each, as few of its last steps as tell it from the others, joined by dots."""
    endings = Counter(address[start:] for address in addresses for start in range(len(address)))

    def name(address: tuple[str, ...]) -> str:
        unique = (address[start:] for start in reversed(range(len(address))) if endings[address[start:]] == 1)
        return _native.cast_name(".".join(next(unique)))

    return [name(address) for address in addresses]


def _ports(recording: Recording, config: ReplayConfig) -> dict[Output, str]:
    outputs = choose(recording, config.channels)
    return dict(zip(outputs, shortest_names(list(outputs)), strict=True))


def _aliases(ports: dict[Output, str]) -> dict[str, str]:
    """The longer names, so that a stream which says `node.port` loads whichever other channels the file has."""
    longer = [(_native.cast_name(".".join(output[start:])), port) for output, port in ports.items() for start in (0, 1)]
    uses = Counter([*(alias for alias, _ in longer), *ports.values()])
    return {alias: port for alias, port in longer if uses[alias] == 1}


class _Pass:
    """One pass through the file. Only the first reports what is wrong with it."""

    def __init__(self, ctx: Context, replayer: "Replayer", delay_ns: int, shift_ns: int, lap: Lap | None) -> None:
        self.ctx, self.replayer, self.lap = ctx, replayer, lap
        self.delay_ns, self.shift_ns = delay_ns, shift_ns
        self.rewriter = BagRewriter(shift_ns)
        self.bags = self.missed = 0
        self.is_damaged = False
        self.dropped: Counter[Output] = Counter()
        self.unusable: Counter[str] = Counter()

    def steps(self) -> Iterator[Step]:
        recording = self.replayer.recording
        for count, item in enumerate(recording.messages(), 1):
            if isinstance(item, Flaw):
                self._report(item)
                continue
            (output, kind), written_ns, wall_ns, data = item
            timestamp_ns = to_monotonic(wall_ns, recording.wall_offset_ns)
            is_frame = kind in (layout.FRAMES, layout.ARRAYS)
            try:
                if kind == layout.BAGS:
                    yield from self._send(output, written_ns, timestamp_ns, data)
                elif is_frame:
                    self.rewriter.store(data, timestamp_ns)
                elif self.lap and output in self.replayer.ports:
                    self._note_drops(output, data)
            except ValueError as error:
                self.rewriter.may_lack_frames |= is_frame
                self.unusable[f"{output.address}: {error}"] += 1
            if is_frame or count % MESSAGES_PER_CALL == 0:
                yield 0
        yield from self._sum_up()

    def _send(self, output: Output, written_ns: int, timestamp_ns: int, data: memoryview) -> Iterator[Step]:
        self.bags += 1
        if self.lap:
            self.lap.add(output, written_ns, timestamp_ns)
        if (port := self.replayer.ports.get(output)) is None:
            return
        due_ns = self.replayer.due_ns(written_ns + self.delay_ns)
        if due_ns < self.replayer.joined_ns:
            self.missed += 1
            return
        bag = self.rewriter.rewrite(bytes(data))
        if due_ns and due_ns > monotonic_ns():
            yield due_ns
        self.ctx.outputs._write_packed(port, bag, moved(timestamp_ns, self.shift_ns))

    def _note_drops(self, output: Output, data: memoryview) -> None:
        count = decode_drops(data)
        if output not in self.dropped:
            log.warn(f"the recording has a gap here: the recorder dropped {count} bags of {output.address}")
        self.dropped[output] += count

    def _report(self, flaw: Flaw) -> None:
        self.rewriter.may_lack_frames = True
        self.is_damaged |= not flaw.is_cut
        if self.lap:
            (log.warn if flaw.is_cut else log.error)(flaw.text)

    def _sum_up(self) -> Iterator[Step]:
        recording = self.replayer.recording
        if self.missed:
            log.warn(f"started after the rest of its stream, and left out the {self.missed} bags due before that")
        if not self.lap:
            return
        for output, count in self.dropped.items():
            log.warn(f"in all, the recorder dropped {count} bags of {output.address}", dropped=count)
        for what, count in self.unusable.items():
            log.error(f"left out {count} of the messages of {what}")
        if recording.written not in (None, self.bags):
            yield DamagedRecording(f"{recording.path} should have {recording.written} bags, and {self.bags} were found")
        elif self.is_damaged or self.unusable:
            yield DamagedRecording(f"parts of {recording.path} could not be replayed")
        elif not self.bags:
            yield DamagedRecording(f"{recording.path} has no bags")


@node(description="Replays a recording")
class Replayer:
    def __init__(self, config: ReplayConfig) -> None:
        self.config = config
        self.recording = open_recording(config.path)
        self.ports = _ports(self.recording, config)
        self.joined_ns = 0  # for a node that started late, when it did

    @staticmethod
    def describe(config: ReplayConfig) -> dict[str, Any]:
        if not SLOWEST <= config.speed <= FASTEST:
            raise Refusal(f"speed must be from {SLOWEST} to {FASTEST}, not {config.speed}")
        if config.speed != 1 and not config.realtime:
            raise Refusal("with realtime false it runs as fast as the stream can, so it takes no speed")
        with closing(open_recording(config.path)) as recording:
            ports = _ports(recording, config)
        outputs = [{"name": name, "description": f"Recorded from {output.address}"} for output, name in ports.items()]
        return {"outputs": outputs, "output_aliases": _aliases(ports), "unpaced": not config.realtime}

    def setup(self, ctx: Context) -> None:
        times = (item[1] for item in self.recording.messages() if not isinstance(item, Flaw))
        self.first_ns = next(times, 0)
        self.ready_ns = monotonic_ns()

    def start(self, ctx: Context) -> None:
        # The stream's start is the one moment that the nodes which share a file all know.
        began_ns = _native.stream_began_ns()
        self.origin_ns = began_ns + LEAD_NS
        if self.config.realtime and self.ready_ns > began_ns:
            self.joined_ns = monotonic_ns()
        self.steps = self._play(ctx)

    def due_ns(self, written_ns: int) -> int:
        if not self.config.realtime:
            return 0
        return moved(self.origin_ns, max(0, int((written_ns - self.first_ns) / self.config.speed)))

    def _play(self, ctx: Context) -> Iterator[Step]:
        # Unpaced, there is no now to move onto, and with the recorded stamps every run is the same.
        first_ns = to_monotonic(self.first_ns, self.recording.wall_offset_ns)
        shift_ns = self.origin_ns - first_ns if self.config.realtime else 0
        lap = Lap()
        first = _Pass(ctx, self, 0, shift_ns, lap)
        yield from first.steps()
        if not self.config.loop or not first.bags:
            return
        del first  # and the frames that it keeps
        delay_ns, stamp_ns = lap.lengths()
        missed = int(max(0, self.joined_ns - self.origin_ns) * self.config.speed) // delay_ns
        for count in itertools.count(max(1, missed)):
            yield self.due_ns(self.first_ns + count * delay_ns) - LEAD_NS
            yield from _Pass(ctx, self, count * delay_ns, shift_ns + count * stamp_ns, None).steps()

    def process(self, ctx: Context) -> None:
        step = next(self.steps, None)
        if step is None:
            ctx.finish()
        elif isinstance(step, Exception):
            raise step
        else:
            _native.call_at(step)
