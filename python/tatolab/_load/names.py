"""The names of a stream's nodes."""

import itertools
from collections import Counter
from collections.abc import Callable

from .._native import cast_name
from ..stream._builder import Node

MAX_NAME = 63


def name_nodes(nodes: list[Node], cast: Callable[[str], str] = cast_name) -> dict[Node, str]:
    """Names given with `name=` are set aside first, so that no default takes one."""
    given = {node: cast(node._name) for node in nodes if node._name is not None}
    taken = set(given.values())
    counters: dict[str, itertools.count[int]] = {}

    def default_name(cls: type) -> str:
        name = base = cast(cls.__name__) if cast(cls.__name__).strip("-") else "node"
        while name in taken:
            suffix = f"-{next(counters.setdefault(base, itertools.count(2)))}"
            name = cast(base.encode()[: MAX_NAME - len(suffix)].decode(errors="ignore") + suffix)
        taken.add(name)
        return name

    return {node: given[node] if node in given else default_name(node._cls) for node in nodes}


def _cast_to_ascii(text: str) -> str:
    def stays(letter: str) -> bool:
        return (cast := cast_name(f"a{letter}")).isascii() and cast != "a-"

    return cast_name("".join(letter if stays(letter) else " " for letter in text))


def former_names(names: dict[Node, str]) -> dict[str, str]:
    """By name, what a node was called when names were ASCII, if that is no other's name now. Kept settings have it."""
    formers = name_nodes(list(names), _cast_to_ascii)
    uses = Counter([*names.values(), *formers.values()])
    return {names[node]: former for node, former in formers.items() if uses[former] == 1 and former.strip("-")}
