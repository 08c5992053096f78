"""Read a file that `tatolab record` wrote. It needs no runtime. Start with `open`."""

from __future__ import annotations

import os
import sys
import warnings
from contextlib import closing
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    import pandas  # type: ignore[import-untyped]

__all__ = ["Recording", "RecordingWarning", "open"]


def _require(purpose: str, *packages: str) -> None:
    if missing := [name for name in packages if not find_spec(name)]:
        advice = f"Install what is missing in {sys.prefix}, as with `uv pip install {' '.join(missing)}`"
        raise ModuleNotFoundError(f"{purpose} needs {' and '.join(missing)}. {advice}", name=missing[0])


# A project's Python gets Tatolab through .streamlib/sdk, without the packages that an install brings along.
_require("tatolab.recording", "mcap", "numpy", "zstandard")

from ._recording import decoder, layout, reader  # noqa: E402


class RecordingWarning(UserWarning):
    """Bags are missing here: the recorder dropped them, or the file is cut short or damaged."""


class Recording:
    """What `open` returns. Each read opens the file anew, so several can run at once, and nothing needs closing."""

    channels: list[str]
    """The address of each recorded output, as `stream/node/port`."""
    wall_offset_ns: int
    """Added to a timestamp, it gives nanoseconds since 1970."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.path.join(os.getcwd(), os.path.expanduser(os.fsdecode(path)))
        with self._open() as file:
            self._outputs = {output.address: output for output in file.outputs}
            self.channels = list(self._outputs)
            self.wall_offset_ns = file.wall_offset_ns

    def bags(self, address: str) -> Iterator[tuple[int, dict[str, Any]]]:
        """Each `(timestamp_ns, bag)` of one output, in the order they were sent, read as they are asked for.

        Arrays are numpy's. Beside each frame's "surface_id", at any depth, are its "pixels": (height, width, 4) of
        RGBA, or for "gray16" and "float32" (height, width) of the exact values. Missing bags are a RecordingWarning.
        """
        return self._bags(self._output(address), wants_pixels=True)

    def to_pandas(self, address: str) -> pandas.DataFrame:
        """A row for each bag, indexed by `timestamp_ns`. Nested keys are columns such as "pose.x". It has no pixels."""
        output = self._output(address)
        _require("to_pandas", "pandas")
        from ._recording import table

        return table.build(self._bags(output, wants_pixels=False))

    @cached_property
    def dropped(self) -> dict[str, int]:
        """How many bags the recorder dropped, by address. The first use reads the whole file."""
        counts = dict.fromkeys(self._outputs, 0)
        for channel, _, _, value in self._read((), wants_pixels=False):
            if channel.kind == layout.DROPS:
                counts[channel.output.address] += value
        return counts

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"<Recording {self._path} of {', '.join(self._outputs)}>"

    def _open(self) -> closing[reader.Recording]:
        try:
            return closing(reader.Recording(self._path))
        except reader.Unreadable as error:
            raise error.__cause__ or ValueError(str(error)) from None

    def _output(self, address: str) -> layout.Output:
        if not isinstance(address, str):
            raise TypeError(f"an address is text, such as {next(iter(self._outputs))!r}, not {address!r}")
        if address.count("/") == 2 and (found := reader.named(self._outputs.values(), address)):
            return found[0]
        raise ValueError(f"{self._path} has no channel {address!r}. Its channels: {', '.join(self._outputs)}")

    def _read(self, outputs: Collection[layout.Output], wants_pixels: bool) -> Iterator[decoder.Decoded]:
        with self._open() as file:
            for item in decoder.decode(file, outputs, wants_pixels=wants_pixels):
                if isinstance(item, reader.Flaw):
                    _warn(item.text)
                else:
                    yield item

    def _bags(self, output: layout.Output, wants_pixels: bool) -> Iterator[tuple[int, dict[str, Any]]]:
        has_gap = False
        for channel, _, publish_time, value in self._read({output}, wants_pixels):
            if channel == (output, layout.BAGS):
                yield layout.to_monotonic(publish_time, self.wall_offset_ns), value
            elif channel == (output, layout.DROPS) and not has_gap:
                has_gap = True
                _warn(
                    f"{self._path} has a gap here: the recorder dropped {value} bags of {output.address}. "
                    "Later gaps give no warning, and `dropped` has the total"
                )


def _warn(text: str) -> None:
    """At the caller's own line, however many of our frames lie between."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(("tatolab.", "functools")):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, RecordingWarning, stacklevel=level)


def open(path: str | os.PathLike[str]) -> Recording:
    """Reads only the file's start. Raises OSError if it cannot, and ValueError for a file that is no recording."""
    return Recording(path)
