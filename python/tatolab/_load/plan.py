"""Turns what a stream's function built into a plan. The runtime checks its ports, profiles, capacities and cycles."""

import os
from collections import defaultdict
from functools import partial
from typing import Any, NamedTuple

from .._native import cast_name, name_was
from ..stream._builder import Input, Node, Output, StreamBuilder
from ..stream._bundled_node import BundledNode
from ..stream._native_node import NativeNode, OwnNativeNode
from . import Refusal, bundled_nodes, native_nodes, programs, python_nodes, replicas, settings, values
from .live import Live
from .names import former_names, name_nodes
from .python_nodes import Imports


def _linked_ports(builder: StreamBuilder) -> dict[Node | None, set[str]]:
    ports: dict[Node | None, set[str]] = defaultdict(set)
    for source, target, _ in builder._links:
        for end in source, target:
            ports[end._node].add(cast_name(end._port))
    return ports


class Earlier(NamedTuple):
    """What the runtime knows of the stream that is loaded again, each by node."""

    running: dict[str, dict[str, Any]]
    changes: dict[str, dict[str, str]]  # of a `tatolab set` that is to be checked
    tracks_code: bool


def _hint_of(name: str, cls: type, keys: list[str]) -> Any:
    return native_nodes.hint_of(cls, keys) if issubclass(cls, NativeNode) else python_nodes.hint_of(name, cls, keys)


def _entries(
    builder: StreamBuilder, names: dict[Node, str], imports: Imports, earlier: Earlier, notes: list[str]
) -> list[dict[str, Any]]:
    linked = _linked_ports(builder)
    for node, name in names.items():
        if issubclass(node._cls, NativeNode):
            native_nodes.Check(name, node._cls, node._config, linked[node])  # so that they run side by side

    def entry(node: Node, config: dict[str, Any]) -> dict[str, Any]:
        if issubclass(node._cls, NativeNode):
            return native_nodes.Check(names[node], node._cls, config, linked[node]).entry()
        if issubclass(node._cls, BundledNode):
            return bundled_nodes.entry(names[node], node._cls, config, imports.own_python)
        return python_nodes.entry(names[node], node._cls, config, imports)

    def live_entry(node: Node, name: str) -> dict[str, Any]:
        live = Live(name, node._config, partial(_hint_of, name, node._cls), partial(entry, node))
        made = live.apply(entry(node, node._config), earlier.running.get(name, {}), earlier.changes.get(name, {}))
        notes.extend(live.notes)
        return made | replicas.entry_keys(node._cls, made, node._replicas)

    if gone := earlier.changes.keys() - names.values():
        raise Refusal(f"the stream's file no longer has the node {min(gone)}. Load the stream again")
    return [live_entry(node, name) for node, name in names.items()]


def _track_code(node: Node, entry: dict[str, Any], running: dict[str, Any]) -> str | None:
    """Lets the node run on through a reload that does not touch it. Returns a file of its code that has changed."""
    entry["survives_reload"] = True
    if issubclass(node._cls, OwnNativeNode):
        entry["code"] = str(programs.changed_ns[os.path.abspath(node._cls._program)])
    elif issubclass(node._cls, BundledNode):
        entry["code"] = native_nodes.fingerprint(entry["config"].get("path"))
    elif not issubclass(node._cls, NativeNode):
        from . import code

        entry["code"] = code.digest_of(node._cls)
        imported = {os.fsdecode(_unescaped(path)): digest for path, digest in running.get("imported", {}).items()}
        is_same = running.get("code") == entry["code"]
        entry["sources"] = code.equivalent_sources(node._cls, imported, running.get("sources", []) if is_same else [])
        return code.first_changed(node._cls, imported, entry["sources"]) if is_same else None
    return None


def _unescaped(text: str) -> bytes:
    first, *rest = text.split("%")
    return first.encode() + b"".join(bytes.fromhex(part[:2]) + part[2:].encode() for part in rest)


def make(
    name: str, builder: StreamBuilder, changes: list[str], imports: Imports, earlier: Earlier | None = None
) -> dict[str, Any]:
    earlier = earlier or Earlier({}, {}, tracks_code=False)
    for node in builder._nodes:
        if issubclass(node._cls, OwnNativeNode):
            programs.fill_in(node._cls)
    names = name_nodes(builder._nodes)
    nodes = {name: node for node, name in names.items()}
    formers = former_names(names)
    respelled = {former: name for name, former in formers.items()}
    earlier = earlier._replace(running={respelled.get(name, name): node for name, node in earlier.running.items()})
    for setting in changes:
        configs = {name: node._config for name, node in nodes.items()}
        settings.apply(setting, configs, respelled, lambda name, keys: _hint_of(name, nodes[name]._cls, keys))

    notes: list[str] = []
    entries = _entries(builder, names, imports, earlier, notes)
    for entry in entries:
        if entry["name"] in formers:
            entry["former_name"] = formers[entry["name"]]
    stale = {
        entry["name"]: values.strict(programs.shown(path))
        for node, entry in zip(names, entries, strict=True)
        if earlier.tracks_code and (path := _track_code(node, entry, earlier.running.get(entry["name"], {})))
    }
    aliases = {node: entry.pop("output_aliases", {}) for node, entry in zip(names, entries, strict=True)}

    def port_name(node: Node, port: str) -> str:
        name = cast_name(port)
        # An old recording's ports have their former spelling.
        recorded = (former for former in (*aliases[node], *aliases[node].values()) if name_was(name, former))
        name = name if name in aliases[node] or name in aliases[node].values() else next(recorded, name)
        return str(aliases[node].get(name, name))

    def address(end: Input | Output) -> str:
        return end._port if end._node is None else f"{names[end._node]}/{port_name(end._node, end._port)}"

    return {
        "name": name,
        "nodes": entries,
        "folder_inode": str(os.stat(".").st_ino),
        "stale": stale,
        "notes": notes,
        "links": [
            {"source": address(source), "target": address(target), **options}
            for source, target, options in builder._links
        ],
        "exposed": [
            {"node": names[node], "port": port_name(node, port), "level": level.value}
            for (node, port), level in builder._exposed.items()
        ],
    }
