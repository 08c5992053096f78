"""The environment variables that a stream's file sets as it loads, which its nodes get too."""

import os

# For a node whose class is in that file: each variable's earlier value in hex, as `NAME=value` or, for none, `NAME`.
BEFORE = "TATOLAB_VARIABLES_BEFORE"


def _escaped(text: str) -> str:
    return "".join(chr(byte) if byte < 128 and byte != ord("%") else f"%{byte:02X}" for byte in os.fsencode(text))


def changes_since(before: dict[str, str]) -> list[str]:
    """As a recipe's environment has them. PYTHONHOME is meant for some child, and would stop a node from starting."""
    names = sorted(name for name, value in os.environ.items() if before.get(name) != value and name != "PYTHONHOME")
    earlier = [f"{name}={before[name]}" if name in before else name for name in names]
    record = [f"{BEFORE}={' '.join(os.fsencode(text).hex() for text in earlier)}"] if names else []
    return [_escaped(f"{name}={os.environ[name]}") for name in names] + record


def undo() -> dict[str, str]:
    """Before the file runs again, so that `PATH += ...` does not add twice. Returns the values to put back after it."""
    changed = {}
    for word in os.environ.pop(BEFORE, "").split():
        name, equals, value = os.fsdecode(bytes.fromhex(word)).partition("=")
        if name in os.environ:
            changed[name] = os.environ.pop(name)
        if equals:
            os.environ[name] = value
    return changed
