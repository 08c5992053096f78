"""A config's values as plain data, and that data as JSON."""

import dataclasses
import enum
import json
import math
import os
from collections.abc import Mapping
from typing import Any

from .._config import PAIRS
from .._convert import Mismatch, is_model
from . import secrets

MAX_DEPTH = 32


def plain(value: Any, path: tuple[object, ...] = ()) -> Any:
    """A copy made of None, bools, numbers, text, lists and dicts."""
    if len(path) > MAX_DEPTH:
        raise Mismatch(f"{{}} nests more than {MAX_DEPTH} deep, or contains itself", path[0])
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, enum.Enum):
        return plain(value.value, path)
    if isinstance(value, Mapping):
        return {_plain_key(key, path): plain(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return [plain(item, (*path, index)) for index, item in enumerate(value)]
    return plain(_simpler(value, path), path)


def _simpler(value: Any, path: tuple[object, ...]) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if is_model(type(value)):
        return value.model_dump(by_alias=True, round_trip=True)
    if hasattr(type(value), "get_secret_value"):
        secrets.mark(value)
        return value.get_secret_value()
    if type(value).__module__ == "numpy" and hasattr(value, "tolist") and type(value.tolist()) is not type(value):
        return value.tolist()
    for kind in (int, float, str):
        if isinstance(value, kind):
            return kind(value)
    advice = "Pass a name or a path, and make the object in the node's setup"
    raise Mismatch(
        f"{{}} is of type {type(value).__name__}, which cannot travel to the node's process. {advice}", *path
    )


def _plain_key(key: object, path: tuple[object, ...]) -> object:
    key = plain(key, path)
    if isinstance(key, list | dict):
        raise Mismatch("{} has a key that is neither text nor a number", *path)
    return key


def _tagged(value: Any) -> object:
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if not isinstance(value, dict):
        return value
    if PAIRS not in value and all(isinstance(key, str) for key in value):
        return {key: _tagged(item) for key, item in value.items()}
    return {PAIRS: [[key, _tagged(item)] for key, item in value.items()]}


def for_node(config: dict[str, Any]) -> str:
    """The text that `_config.decode` turns back into the same data."""
    return json.dumps(_tagged(config))


def shown(config: dict[str, Any]) -> dict[str, Any]:
    """A plan node's `config`, and its `secrets` if it has any."""
    found: list[str] = []
    concealed = strict(secrets.conceal(config, found))
    return {"config": concealed, **({"secrets": strict(found)} if found else {})}


def strict(value: Any) -> Any:
    """What any JSON parser takes: the rest becomes text."""
    if isinstance(value, dict):
        return {strict(str(key)): strict(item) for key, item in value.items()}
    if isinstance(value, list):
        return [strict(item) for item in value]
    if isinstance(value, str):
        return value.replace("\0", "\ufffd").encode(errors="replace").decode()
    if (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, int) and not -(2**63) <= value < 2**63
    ):
        return json.dumps(value)
    return value
