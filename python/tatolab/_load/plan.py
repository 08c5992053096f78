"""Turns what a stream's function built into a plan. The runtime checks its ports, profiles, capacities and cycles."""

import itertools
from collections import defaultdict
from typing import Any

from .._native import cast_name
from ..stream._builder import Input, Node, Output, StreamBuilder
from ..stream._bundled_node import BundledNode
from ..stream._native_node import NativeNode, OwnNativeNode
from . import bundled_nodes, native_nodes, programs, python_nodes, settings
from .python_nodes import Imports

MAX_NAME = 63


def name_nodes(nodes: list[Node]) -> dict[Node, str]:
    """Names given with `name=` are set aside first, so that no default takes one."""
    given = {node: cast_name(node._name) for node in nodes if node._name is not None}
    taken = set(given.values())
    counters: dict[str, itertools.count[int]] = {}

    def default_name(cls: type) -> str:
        name = base = cast_name(cls.__name__) if cast_name(cls.__name__).strip("-") else "node"
        while name in taken:
            suffix = f"-{next(counters.setdefault(base, itertools.count(2)))}"
            name = cast_name(base[: MAX_NAME - len(suffix)] + suffix)
        taken.add(name)
        return name

    return {node: given[node] if node in given else default_name(node._cls) for node in nodes}


def _linked_ports(builder: StreamBuilder) -> dict[Node | None, set[str]]:
    ports: dict[Node | None, set[str]] = defaultdict(set)
    for source, target, _ in builder._links:
        for end in source, target:
            ports[end._node].add(cast_name(end._port))
    return ports


def _entries(
    builder: StreamBuilder, names: dict[Node, str], changes: list[str], imports: Imports
) -> list[dict[str, Any]]:
    classes = {name: node._cls for node, name in names.items()}

    def hint_of(name: str, keys: list[str]) -> Any:
        cls = classes[name]
        return native_nodes.hint_of(cls, keys) if issubclass(cls, NativeNode) else python_nodes.hint_of(name, cls, keys)

    for setting in changes:
        settings.apply(setting, {name: node._config for node, name in names.items()}, hint_of)

    linked = _linked_ports(builder)
    checks = {
        node: native_nodes.Check(name, node._cls, node._config, linked[node])
        for node, name in names.items()
        if issubclass(node._cls, NativeNode)
    }

    def entry(node: Node, name: str) -> dict[str, Any]:
        if issubclass(node._cls, BundledNode):
            return bundled_nodes.entry(name, node._cls, node._config, imports.own_python)
        return checks[node].entry() if node in checks else python_nodes.entry(name, node._cls, node._config, imports)

    return [entry(node, name) for node, name in names.items()]


def make(name: str, builder: StreamBuilder, changes: list[str], imports: Imports) -> dict[str, Any]:
    for node in builder._nodes:
        if issubclass(node._cls, OwnNativeNode):
            programs.fill_in(node._cls)
    names = name_nodes(builder._nodes)

    entries = _entries(builder, names, changes, imports)
    aliases = {node: entry.pop("output_aliases", {}) for node, entry in zip(names, entries, strict=True)}

    def port_name(node: Node, port: str) -> str:
        return str(aliases[node].get(cast_name(port), cast_name(port)))

    def address(end: Input | Output) -> str:
        return end._port if end._node is None else f"{names[end._node]}/{port_name(end._node, end._port)}"

    return {
        "name": name,
        "nodes": entries,
        "links": [
            {"source": address(source), "target": address(target), **options}
            for source, target, options in builder._links
        ],
        "exposed": [
            {"node": names[node], "port": port_name(node, port), "level": level.value}
            for (node, port), level in builder._exposed.items()
        ],
    }
