"""`@stream` and the builder that its function is given. It only records the graph: the loader checks it."""

from __future__ import annotations

from types import FunctionType

from .._native import cast_name
from ._bundled_node import BundledNode
from ._native_node import NativeNode
from ._node import expect, link_options, options_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, TypeVar

    from ._exposure import Exposure
    from ._node import DeliveryProfile

    _Function = TypeVar("_Function", bound=Callable[["StreamBuilder"], object])

_MARK = "_tatolab_stream"

# The runtime's limits, met here so that a loop which runs away is stopped at once.
MOST_NODES = 1000
MOST_LINKS = 4096
MOST_REPLICAS = 64


class Output:
    """A node's output, or with no node the address of one in another stream."""

    def __init__(self, node: Node | None, port: str) -> None:
        self._node = node
        self._port = port


class Input:
    """A node's input."""

    def __init__(self, node: Node, port: str) -> None:
        self._node = node
        self._port = port


class Node:
    """A node that has been added to a stream."""

    def __init__(self, cls: type, name: str | None, config: dict[str, Any], replicas: int) -> None:
        self._replicas = replicas
        self._cls = cls
        self._name = name
        self._config = config

    def input(self, name: str) -> Input:
        """One of its inputs, to connect."""
        expect("a port's name", name, str)
        return Input(self, name)

    def output(self, name: str) -> Output:
        """One of its outputs, to connect or expose."""
        expect("a port's name", name, str)
        return Output(self, name)


def _described(value: object) -> str:
    nouns: dict[type, str] = {Input: "an input", Output: "an output", Node: "a node"}
    return nouns.get(type(value), type(value).__name__)


def _plain_config(label: str, config: object) -> dict[str, Any]:
    """A copy, taken now because a loop may change one dict between its calls of `add`."""
    from .._convert import Mismatch
    from .._load import secrets, values

    try:
        plain = {} if config is None else values.plain(config)
    except Mismatch as mismatch:
        raise TypeError(f"the config of node {label}: {mismatch}") from None
    if not isinstance(plain, dict) or not all(isinstance(key, str) for key in plain):
        raise TypeError(f"the config of node {label} must be a mapping with text keys, or a dataclass")
    secrets.configs.append(plain)
    return plain


class StreamBuilder:
    """Collects a stream's nodes, links and exposed outputs."""

    def __init__(self) -> None:
        self._nodes: list[Node] = []
        self._links: list[tuple[Output, Input, dict[str, Any]]] = []
        self._exposed: dict[tuple[Node, str], Exposure] = {}

    def add(self, cls: type, *, name: str | None = None, config: object = None, replicas: int = 1) -> Node:
        """Adds a built-in, a `@node` class or a `native_node`. `config` is a mapping, or one of its config class.

        With `replicas`, that many processes share the node's bags, and their results leave in the order of the bags.
        """
        if not isinstance(cls, type):
            raise TypeError(f"add() takes a node's class, not an object of type {type(cls).__name__}")
        if not issubclass(cls, NativeNode | BundledNode) and options_of(cls) is None:
            raise TypeError(f"{cls.__name__} is not a node. Put @node above the class, even if its base class has one")
        expect("a node's name", name, str, optional=True)
        expect("replicas", replicas, int)
        if not 1 <= replicas <= MOST_REPLICAS:
            raise ValueError(f"replicas must be from 1 to {MOST_REPLICAS}, not {replicas}")
        if len(self._nodes) == MOST_NODES:
            raise ValueError(f"a stream has too many nodes: the limit is {MOST_NODES}")
        self._nodes.append(Node(cls, name, _plain_config(name or cls.__name__, config), replicas))
        return self._nodes[-1]

    def connect(
        self,
        output: Output,
        input: Input,
        *,
        delivery_profile: DeliveryProfile | None = None,
        capacity: int | None = None,
    ) -> None:
        """Links an output to an input. The two options replace the input's own for this link."""
        if not isinstance(output, Output) or not isinstance(input, Input):
            raise TypeError(
                f"connect() takes an output and then an input, not {_described(output)} and {_described(input)}. "
                'Write it as in b.connect(camera.output("video"), meter.input("video"))'
            )
        if len(self._links) == MOST_LINKS:
            raise ValueError(f"a stream has too many links: the limit is {MOST_LINKS}")
        self._links.append((output, input, link_options(delivery_profile, capacity)))

    def remote_output(self, address: str) -> Output:
        """An output that another stream exposes, as `stream/node/port`. The link waits until it is there."""
        expect("an address", address, str)
        steps = address.split("/")
        if len(steps) not in (3, 4) or not all(steps):
            raise ValueError(f"{address!r} is not the address of another stream's output. Write stream/node/port")
        return Output(None, "/".join(map(cast_name, steps)))

    def expose(self, output: Output, level: Exposure | Literal["internal", "private", "public"] = "private") -> None:
        """Lets other streams link to an output."""
        from ._exposure import Exposure

        if not isinstance(output, Output):
            raise TypeError(f'expose() takes an output, as in meter.output("level"), not {_described(output)}')
        if output._node is None:
            raise ValueError(f"{output._port} belongs to another stream. Expose it there")
        choices = [choice.value for choice in Exposure]
        if not isinstance(level, Exposure) and level not in choices:
            raise ValueError(f"there is no exposure level {level!r}. The choices: {', '.join(choices)}")
        self._exposed[output._node, cast_name(output._port)] = Exposure(level)


def stream(function: _Function) -> _Function:
    """Marks the function that builds a stream. The stream is named after it."""
    if not isinstance(function, FunctionType):
        raise TypeError("@stream goes directly above a function that takes the builder")
    setattr(function, _MARK, True)
    return function


def is_stream(value: object) -> bool:
    return isinstance(value, FunctionType) and hasattr(value, _MARK)
