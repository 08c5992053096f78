"""What the redactor, src/base/secrets.h, cannot know by itself: the configs that a failed load had met so far, and the
texts that were given as objects like pydantic's `SecretStr`."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from .._convert import is_model

configs: list[object] = []
marked: set[str] = set()


def mark(value: Any, depth: int = 32) -> None:
    """Notes what each object like pydantic's `SecretStr` in `value` holds."""
    if hasattr(type(value), "get_secret_value"):
        if (secret := value.get_secret_value()) and isinstance(secret, str | bytes):
            marked.add(os.fsdecode(secret))
        return
    if is_model(type(value)):
        value = dict(value)
    elif dataclasses.is_dataclass(value):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if depth and isinstance(value, Mapping | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, Mapping) else value:
            mark(item, depth - 1)


def conceal(value: Any, found: list[str]) -> Any:
    """Plain data with `***` for each marked text, which is added to `found`."""
    if isinstance(value, dict):
        return {key: conceal(item, found) for key, item in value.items()}
    if isinstance(value, list):
        return [conceal(item, found) for item in value]
    if value not in marked:
        return value
    found.append(value)
    return "***"
