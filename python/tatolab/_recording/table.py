"""Bags as a pandas DataFrame."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import pandas  # type: ignore[import-untyped]

INDEX = "timestamp_ns"


def _flatten(bag: dict[str, Any]) -> dict[str, Any]:
    """{"a": {"b": 1}} becomes {"a.b": 1}, unless that name is taken."""
    flat: dict[str, Any] = {}
    for key, value in bag.items():
        inner = {f"{key}.{name}": item for name, item in _flatten(value).items()} if isinstance(value, dict) else {}
        flat |= inner if inner and not any(name in bag or name in flat for name in inner) else {key: value}
    return flat


def _dtype(values: list[Any]) -> Any:
    """Left to itself, pandas makes floats of integers with gaps, which rounds a time in nanoseconds."""
    kinds = set(map(type, values))
    if kinds == {int, type(None)}:
        numbers = [value for value in values if value is not None]
        return "Int64" if max(numbers) < 2**63 else "UInt64" if min(numbers) >= 0 else object
    return None if kinds <= {int, float, bool, str, type(None)} else object


def build(bags: Iterable[tuple[int, dict[str, Any]]]) -> Any:
    stamps: list[int] = []
    columns: defaultdict[str, list[Any]] = defaultdict(list)
    for timestamp_ns, bag in bags:
        for name, value in _flatten(bag).items():
            column = columns[name]
            column += [None] * (len(stamps) - len(column))
            column.append(value)
        stamps.append(timestamp_ns)
    # A video bag repeats its timestamp, and pandas finds a column ambiguous that has the name of the index.
    if _dtype(columns.get(INDEX, [])) is None and columns.get(INDEX) == stamps:
        del columns[INDEX]
    for column in columns.values():
        column += [None] * (len(stamps) - len(column))
    series = {name: pandas.Series(column, dtype=_dtype(column)) for name, column in columns.items()}
    table = pandas.DataFrame(series, index=pandas.RangeIndex(len(stamps)))
    return table.set_axis(pandas.Index(stamps, dtype="int64", name=INDEX))
