"""Bags as JSON, with a schema inferred from them.

A viewer turns a schema into message types like those of ROS, and may refuse a whole channel for one field that has no
such type. So the schema keeps to what those can say: each field has one type, nothing is null, and a list holds no
list. The bags are made to fit: a key with no value is left out, and the items of any other list are each wrapped in
an object. Whether to wrap depends on every bag, so they are gone through twice: to `learn`, and then to `encode`.
"""

import base64
import json
import math
from collections import Counter
from typing import Any

import numpy
from numpy.typing import NDArray

# As Python objects and then as text, a value takes some 100 bytes.
MAX_ARRAY_VALUES = 250_000
# A map keyed by an ID would make the schema grow with the file.
MAX_FIELDS = 1000
MAX_KEY_LENGTH = 256
WRAPPER_KEY = "value"

_TYPES = {bool: "boolean", int: "number", float: "number", str: "string", bytes: "bytes", list: "array", dict: "object"}
_BARE_ITEMS = {"boolean", "number", "string", "object"}
_dumps = json.JSONEncoder(separators=(",", ":"), allow_nan=False, ensure_ascii=False).encode


class _Simplifier:
    """Turns one bag's arrays into lists and dicts, and what cannot be written into None, which `losses` counts."""

    def __init__(self, losses: Counter[str]) -> None:
        self._losses = losses
        self._room = MAX_ARRAY_VALUES

    def simplify(self, value: Any) -> Any:
        kind = type(value)
        if kind is dict:
            return {key: self.simplify(item) for key, item in value.items()}
        if kind is list:
            return [self.simplify(item) for item in value]
        if kind is float and not math.isfinite(value):
            self._losses["values that are NaN or infinite"] += 1
            return None
        return self._array(value) if kind is numpy.ndarray else value

    def _array(self, array: NDArray[Any]) -> Any:
        kind = array.dtype.kind
        if array.dtype.names:
            return {name: self._array(array[name]) for name in array.dtype.names}
        if kind == "c":
            return {"real": self._array(array.real), "imag": self._array(array.imag)}
        # A shape of (n, 0) has no values, but n lists.
        if (cost := math.prod(max(length, 1) for length in array.shape)) > self._room:
            self._losses[f"arrays past a bag's {MAX_ARRAY_VALUES:,} values"] += 1
            return None
        self._room -= cost
        if kind in "mM":
            return numpy.where(numpy.isnat(array), numpy.array(None), array.astype("i8")).tolist()
        if kind != "f":
            return array.tolist()
        with numpy.errstate(over="ignore"):
            doubles = array.astype(float)
        return doubles.tolist() if numpy.isfinite(doubles).all() else self.simplify(doubles.tolist())


class _Field:
    """What has been seen at one place in the bags."""

    def __init__(self) -> None:
        self.types: set[str] = set()
        self.has_gaps = False
        self.members: dict[str, _Field] = {}
        self.items: _Field | None = None

    @property
    def needs_wrapper(self) -> bool:
        """As the items of a list."""
        return self.has_gaps or len(self.types) > 1 or not self.types <= _BARE_ITEMS


def _is_numbers(items: list[Any]) -> bool:
    """Most long lists are, and so need no Python call for each item."""
    return bool(items) and set(map(type, items)) <= {int, float}


def _fit(value: Any, field: _Field | None) -> Any:
    """`field` is None for a place that is not in the schema."""
    kind = type(value)
    if kind is dict:
        members = field.members if field else {}
        return {key: _fit(item, members.get(key)) for key, item in value.items() if item is not None}
    if kind is list:
        items = field.items if field else None
        if items and items.needs_wrapper:
            return [{} if item is None else {WRAPPER_KEY: _fit(item, items)} for item in value]
        return value if _is_numbers(value) else [_fit(item, items) for item in value]
    return base64.b64encode(value).decode() if kind is bytes else value


class JsonBags:
    """For one output."""

    def __init__(self) -> None:
        self._root = _Field()
        self._field_count = 0
        self._is_full = False
        self._mixed: list[str] = []
        self._losses: Counter[str] = Counter()

    def learn(self, bag: dict[str, Any]) -> None:
        self._learn(_Simplifier(self._losses).simplify(bag), self._root)

    def _learn(self, value: Any, field: _Field) -> None:
        if value is None:
            field.has_gaps = True
            return
        kind = type(value)
        field.types.add(_TYPES[kind])
        if kind is dict:
            for key, item in value.items():
                if member := field.members.get(key) or self._add_member(field, key):
                    self._learn(item, member)
        elif kind is list:
            field.items = field.items or _Field()
            for item in value[:1] if _is_numbers(value) else value:
                self._learn(item, field.items)

    def _add_member(self, field: _Field, key: str) -> _Field | None:
        if self._field_count >= MAX_FIELDS or len(key) > MAX_KEY_LENGTH:
            self._is_full = True
            return None
        self._field_count += 1
        return field.members.setdefault(key, _Field())

    def schema(self) -> bytes:
        """Once every bag has been learnt."""
        self._mixed.clear()
        return _dumps(self._describe_object(self._root.members, "")).encode()

    def _describe_object(self, members: dict[str, _Field], path: str) -> dict[str, Any]:
        properties = {}
        for key, member in members.items():
            if len(member.types) > 1:
                self._mixed.append(f"{path}.{key}")
            elif member.types:
                properties[key] = self._describe(member, f"{path}.{key}")
        return {"type": "object", "properties": properties}

    def _describe(self, field: _Field, path: str) -> dict[str, Any]:
        (kind,) = field.types or {"number"}  # any type will do for the items of lists that are all empty
        if kind == "object":
            return self._describe_object(field.members, path)
        if field.items and field.items.needs_wrapper:
            return {"type": "array", "items": self._describe_object({WRAPPER_KEY: field.items}, f"{path}[:]")}
        if field.items:
            return {"type": "array", "items": self._describe(field.items, f"{path}[:]")}
        return {"type": "string", "contentEncoding": "base64"} if kind == "bytes" else {"type": kind}

    def encode(self, bag: dict[str, Any]) -> bytes:
        """One of the bags that were learnt."""
        # A numpy string may hold half of a surrogate pair.
        return _dumps(_fit(_Simplifier(Counter()).simplify(bag), self._root)).encode(errors="replace")

    def warnings(self) -> list[str]:
        """What the messages or the schema lack, once that has been made."""
        found = [f"left out {what}: {count}" for what, count in self._losses.items()]
        if self._mixed:
            names = ", ".join(repr(path[:80]) for path in self._mixed[:5]) + ", and more" * (len(self._mixed) > 5)
            found.append(f"fields whose type changes are in the messages, but not in the schema: {names}")
        if self._is_full:
            found.append(
                f"fields after the first {MAX_FIELDS}, or with a key of over {MAX_KEY_LENGTH} characters, are in the "
                "messages, but not in the schema"
            )
        return found
