"""Keeps passwords out of a plan's `config`, and out of load errors, which quote source and other people's words."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import Any

from .._convert import is_model

_KEY = "password|secret|token"
_QUOTED_AFTER_KEY = re.compile(
    rf"""((?:{_KEY})\w*["'\]]*(?:\s*:\s*\w+)?\s*[:=]\s*[a-z]?(["'])).*?(\2|$)""", re.I | re.M
)
_IN_URL = re.compile(r"(://[^\s/:@]*:)[^\s/]*@")
# Where a URL's end is known, its password may hold anything.
_IN_QUOTED_URL = re.compile(r"""((["'])[\w+.-]+://[^/:\["'\n]*:)(?:(?!\2).)*@""")
_WHOLE_URL = re.compile(r"\s*[\w+.-]+://[^/:\[]*:(.+)@", re.S)
_PARAMETER = re.compile(rf"""([?&;/_](?:[a-z]*(?:{_KEY})\w*|pwd|pass|passwd)=)[^&;'"\s]+""", re.I)
_SHORTEST = 3  # hiding every "a" would hide the message

_known: set[str] = set()
_url_passwords: set[str] = set()
_marked: set[str] = set()


def _know(text: str) -> None:
    if len(text) >= _SHORTEST:
        _known.update((text, repr(text)[1:-1]))


def mark(value: Any, depth: int = 32) -> None:
    """Notes what each object like pydantic's `SecretStr` in `value` holds."""
    if hasattr(type(value), "get_secret_value"):
        if (secret := value.get_secret_value()) and isinstance(secret, str | bytes):
            _marked.add(os.fsdecode(secret))
            _know(os.fsdecode(secret))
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
    if value not in _marked:
        return value
    found.append(value)
    return "***"


def remember(value: object, key: object = "") -> None:
    """Notes each text in `value` that lies under a secret's key, and the password of each URL."""
    if isinstance(value, str) and re.search(_KEY, str(key), re.I):
        _know(value)
    elif isinstance(value, str) and (url := _WHOLE_URL.match(value)):
        _url_passwords.add(url[1])
        _know(url[1])
    elif isinstance(value, dict):
        for inner, item in value.items():
            remember(item, f"{key}.{inner}")
    elif isinstance(value, list):
        for item in value:
            remember(item, key)


def hide(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    for password in _url_passwords:
        text = text.replace(f":{password}@", ":***@")
    text = re.sub(r"://\S*", lambda url: _PARAMETER.sub(r"\1***", url[0]), text)
    text = _IN_QUOTED_URL.sub(r"\1***@", text)
    return _IN_URL.sub(r"\1***@", _QUOTED_AFTER_KEY.sub(r"\1***\3", text))
