"""`node.key=value`, as `--set` and `tatolab set` take it."""

import dataclasses
import json
import os
import re
import types
import typing
from collections.abc import Callable
from typing import Any

from .. import _convert, _native
from . import Refusal, secrets, values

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
    members = _convert.alternatives(hint)
    try:
        value = json.loads(_PYTHON_WORDS.get(text, text))
    except (ValueError, RecursionError):
        is_fraction = float in members and str not in members and re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)", text)
        return float(text) if is_fraction else text
    if isinstance(value, str) or (value is None and types.NoneType in members):
        return value
    if is_password and type(value) in (int, float) and not any(map(_is_number, members)):
        return text  # such as 007
    return text if all(_is_text(member) or member is types.NoneType for member in members) else value


def _split(target: str, names: list[str], respelled: dict[str, str]) -> tuple[str, list[str]]:
    """A node's name may hold dots too, so the longest one that fits wins."""
    steps = target.split(".")
    for length in range(len(steps) - 1, 0, -1):
        typed = _native.cast_name(".".join(steps[:length]))
        if (name := respelled.get(typed, typed)) in names:
            return name, steps[length:]
    raise Refusal(f"--set {target}: the stream has no node named {steps[0]}. Its nodes: {', '.join(names)}")


def _default_of(hint: Any, key: str) -> object:
    record = _convert.record_in(hint)
    if _convert.is_model(record):
        field = record.model_fields.get(key)
        return field.get_default(call_default_factory=True) if field and not field.is_required() else None
    if not (field := getattr(record, "__dataclass_fields__", {}).get(key)):
        return None
    default = field.default if field.default_factory is dataclasses.MISSING else field.default_factory()
    return None if default is dataclasses.MISSING else default


def put(name: str, config: dict[str, Any], keys: list[str], text: str, hint_of: Callable[[list[str]], Any]) -> object:
    """Returns the value that `text` stands for. Its neighbours stay, also those that come from a default."""
    for depth, key in enumerate(keys[:-1]):
        if config.get(key) is None:
            try:
                config[key] = values.plain(_default_of(hint_of(keys[:depth]), key)) or {}
            except _convert.Mismatch as mismatch:
                raise Refusal(f"{name}.{'.'.join(keys)}: in the default of '{key}', {mismatch}") from None
        config = config[key]
        if not isinstance(config, dict):
            raise Refusal(f"{name}.{'.'.join(keys)}: '{key}' in the config of {name} is not a mapping. Set it whole")
    is_password = any(re.search("password|secret", key, re.I) for key in keys)
    config[keys[-1]] = parse_value(text, hint_of(keys), is_password)
    return config[keys[-1]]


def check_keys(name: str, keys: list[str], hint_of: Callable[[list[str]], Any]) -> None:
    """A pydantic model inside another ignores the keys that it does not know, so a typo would seem to work."""
    for depth, key in enumerate(keys):
        model: Any = _convert.record_in(hint_of(keys[:depth]))
        if _convert.is_model(model) and not model.model_config.get("extra") and key not in _convert.fields_of(model):
            raise Refusal(
                f"the config of node {name} has no key '{key}'. Its keys: {', '.join(_convert.fields_of(model))}"
            )


def apply(
    setting: str,
    configs: dict[str, dict[str, Any]],
    respelled: dict[str, str],
    hint_of: Callable[[str, list[str]], Any],
) -> None:
    target, equals, text = setting.partition("=")
    if not equals or "." not in target or not all(target.split(".")):
        shown = f" {target}" if equals else ""  # without the "=", there is no telling where a secret starts
        raise Refusal(f"--set{shown} must have the form node.key=value, as in --set camera.fps=15")
    secrets.configs.append({target.partition(".")[2]: text})

    name, keys = _split(target, list(configs), respelled)
    value = put(name, configs[name], keys, text, lambda keys: hint_of(name, keys))
    secrets.configs.append({".".join(keys): value})
