"""`node.key=value`, as `--set` and `tatolab set` take it."""

import json
import os
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from .. import _convert, _native
from . import Refusal, secrets

# As text, "False" would count as true.
_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}


def hint_under(hint: Any, keys: list[str]) -> Any:
    """The annotation of the field that `keys` lead to, or Any."""
    for key in keys:
        record = _convert.record_in(hint)
        field = record and _convert.fields_of(record).get(key)
        hint = field.hint if field else Any
    return hint


def _is_text(hint: Any) -> bool:
    if typing.get_origin(hint) is typing.Literal:
        return all(isinstance(choice, str) for choice in typing.get_args(hint))
    return isinstance(hint, type) and (issubclass(hint, str | os.PathLike) or hint.__name__ == "SecretStr")


def _is_number(hint: Any) -> bool:
    if typing.get_origin(hint) is typing.Literal:
        return not _is_text(hint)
    return isinstance(hint, type) and issubclass(hint, int | float)


def parse_value(text: str, hint: Any, is_password: bool) -> object:
    try:
        value = json.loads(_PYTHON_WORDS.get(text, text))
    except (ValueError, RecursionError):
        return text
    members = _convert.alternatives(hint)
    if isinstance(value, str) or (value is None and types.NoneType in members):
        return value
    if is_password and type(value) in (int, float) and not any(map(_is_number, members)):
        return text  # such as 007
    return text if all(_is_text(member) or member is types.NoneType for member in members) else value


def _split(target: str, names: list[str]) -> tuple[str, list[str]]:
    """A node's name may hold dots too, so the longest one that fits wins."""
    steps = target.split(".")
    for length in range(len(steps) - 1, 0, -1):
        if (name := _native.cast_name(".".join(steps[:length]))) in names:
            return name, steps[length:]
    raise Refusal(f"--set {target}: the stream has no node named {steps[0]}. Its nodes: {', '.join(names)}")


def put(name: str, config: dict[str, Any], keys: list[str], text: str, hint_of: Callable[[list[str]], Any]) -> object:
    """Returns the value that `text` stands for."""
    for key in keys[:-1]:
        if config.get(key) is None:
            config[key] = {}
        config = config[key]
        if not isinstance(config, dict):
            raise Refusal(f"{name}.{'.'.join(keys)}: '{key}' in the config of {name} is not a mapping. Set it whole")
    is_password = any(re.search("password|secret", key, re.I) for key in keys)
    config[keys[-1]] = parse_value(text, hint_of(keys), is_password)
    return config[keys[-1]]


def apply(setting: str, configs: dict[str, dict[str, Any]], hint_of: Callable[[str, list[str]], Any]) -> None:
    target, equals, text = setting.partition("=")
    if not equals or "." not in target or not all(target.split(".")):
        shown = f" {target}" if equals else ""  # without the "=", there is no telling where a secret starts
        raise Refusal(f"--set{shown} must have the form node.key=value, as in --set camera.fps=15")
    secrets.configs.append({target.partition(".")[2]: text})

    name, keys = _split(target, list(configs))
    value = put(name, configs[name], keys, text, lambda keys: hint_of(name, keys))
    secrets.configs.append({".".join(keys): value})
