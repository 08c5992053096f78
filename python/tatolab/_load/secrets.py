"""Keeps passwords out of load errors, which quote lines of source and the words of other people's exceptions."""

import re

_KEY = "password|secret|token"
_QUOTED_AFTER_KEY = re.compile(
    rf"""((?:{_KEY})\w*["'\]]*(?:\s*:\s*\w+)?\s*[:=]\s*[a-z]?(["'])).*?(\2|$)""", re.I | re.M
)
_IN_URL = re.compile(r"(://[^\s/:@]*:)[^\s/]*@")
_SHORTEST = 3  # hiding every "a" would hide the message

_known: set[str] = set()


def remember(value: object, key: object = "") -> None:
    """Notes each text in `value` that lies under a secret's key."""
    if isinstance(value, str) and len(value) >= _SHORTEST and re.search(_KEY, str(key), re.I):
        _known.add(value)
    elif isinstance(value, dict):
        for inner, item in value.items():
            remember(item, f"{key}.{inner}")
    elif isinstance(value, list):
        for item in value:
            remember(item, key)


def hide(text: str) -> str:
    for secret in sorted(_known, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _IN_URL.sub(r"\1***@", _QUOTED_AFTER_KEY.sub(r"\1***\3", text))
