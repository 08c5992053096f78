"""Refuses the nodes that a stream would refuse."""

from typing import Any

from .._load import Refusal, python_nodes, values
from .._native import cast_name
from ..stream._builder import StreamBuilder
from ..stream._bundled_node import BundledNode
from ..stream._native_node import NativeNode

DEFAULT_CAPACITY = 16
MAX_CAPACITY = 65536


def config_text_for(cls: type, config: object) -> str:
    if not isinstance(cls, type):
        raise TypeError(f"NodeHarness takes a node's class, not an object of type {type(cls).__name__}")
    if issubclass(cls, (NativeNode, BundledNode)):
        kind = "a native program" if issubclass(cls, NativeNode) else "a built-in"
        raise TypeError(
            f"{cls.__name__} is {kind}, and NodeHarness runs only Python nodes of your own. Send your node the bags "
            "that it would get from that one, or test the whole stream with `tatolab run --strict`"
        )
    text = values.for_node(StreamBuilder().add(cls, config=config)._config)
    try:
        python_nodes.check(cast_name(cls.__name__), cls, text)
    except Refusal as refusal:
        raise ValueError(str(refusal)) from None
    return text


def names_of(ports: list[dict[str, Any]], kind: str) -> list[str]:
    names = [cast_name(port["name"]) for port in ports]
    for name in names:
        if names.count(name) > 1:
            raise ValueError(f"the node has two {kind}s named {name}")
    return names


def link_into(port: dict[str, Any]) -> tuple[str, int, bool]:
    """An input's name and capacity, and whether it is lossless."""
    name, profile, capacity = port["name"], port["delivery_profile"], port["capacity"]
    if profile not in ("newest", "ordered", "lossless"):
        raise ValueError(f"input {name}: {profile!r} is no delivery profile. The profiles: newest, ordered, lossless")
    if capacity is None:
        capacity = 1 if profile == "newest" else DEFAULT_CAPACITY
    if not 1 <= capacity <= MAX_CAPACITY:
        raise ValueError(f"input {name}: its capacity must be a whole number from 1 to {MAX_CAPACITY}")
    if profile == "newest" and capacity != 1:
        raise ValueError(f'input {name}: `newest` keeps one bag: for a queue, use delivery_profile="ordered"')
    return name, capacity, profile == "lossless"
