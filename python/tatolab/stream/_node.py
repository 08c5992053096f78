"""`@node` and its ports. They only mark the class: the loader reads the marks."""

from __future__ import annotations

from types import FunctionType

from ._audio import AudioWindowContract

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, Literal, TypeVar, overload

    Execution = Literal["reactive", "continuous", "manual"]
    Scheduling = Literal["normal", "high", "realtime"]
    DeliveryProfile = Literal["newest", "ordered", "lossless"]
    _Class = TypeVar("_Class", bound=type)
    _Method = TypeVar("_Method", bound=Callable[..., object])

HOOKS = ("setup", "start", "process", "stop", "teardown")

_EXECUTIONS = ("reactive", "continuous", "manual")
_SCHEDULINGS = ("normal", "high", "realtime")
_MOST_CONCURRENCY = 1024
_COROUTINE = 0x80  # CO_COROUTINE
_LONGEST_S = 10**9
_OPTIONS = "_tatolab_options"
_PORTS = "_tatolab_ports"


def expect(what: str, value: object, kind: type, *, optional: bool = False) -> None:
    if not (isinstance(value, kind) and not isinstance(value, bool)) and not (optional and value is None):
        raise TypeError(f"{what} must be of type {kind.__name__}, not {type(value).__name__}")


def link_options(delivery_profile: str | None, capacity: int | None) -> dict[str, Any]:
    expect("delivery_profile", delivery_profile, str, optional=True)
    expect("capacity", capacity, int, optional=True)
    if capacity is not None and abs(capacity) >= 2**63:
        raise ValueError("capacity must be from 1 to 65536")
    return {"delivery_profile": delivery_profile, "capacity": capacity}


def _duration(what: str, value: Any, most: float) -> float:
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise TypeError(f"{what} must be a number, not {type(value).__name__}")
    if not 0 <= value <= most:
        raise ValueError(f"{what} must be from 0 to {most}, not {value}")
    return float(value)


class Options:
    def __init__(
        self,
        execution: str | None,
        interval_ms: float,
        timeout_s: float | None,
        description: str,
        concurrency: int,
        setup_timeout_s: float,
        scheduling: str,
    ) -> None:
        if execution is not None and execution not in _EXECUTIONS:
            raise ValueError(f"there is no execution {execution!r}. The choices: {', '.join(_EXECUTIONS)}")
        if timeout_s == 0:
            raise ValueError("timeout_s must be above 0. For no limit, leave it out")
        if setup_timeout_s == 0:
            raise ValueError("setup_timeout_s must be above 0")
        if scheduling not in _SCHEDULINGS:
            raise ValueError(f"there is no scheduling {scheduling!r}. The choices: {', '.join(_SCHEDULINGS)}")
        expect("description", description, str)
        expect("concurrency", concurrency, int)
        if not 1 <= concurrency <= _MOST_CONCURRENCY:
            raise ValueError(f"concurrency must be from 1 to {_MOST_CONCURRENCY}, not {concurrency}")
        self.concurrency = concurrency
        self.setup_timeout_s = _duration("setup_timeout_s", setup_timeout_s, _LONGEST_S)
        self.scheduling = scheduling
        self.execution = execution
        self.interval_ms = _duration("interval_ms", interval_ms, _LONGEST_S * 1000)
        self.timeout_s = None if timeout_s is None else _duration("timeout_s", timeout_s, _LONGEST_S)
        self.description = description


def options_of(cls: type) -> Options | None:
    """None unless the class itself has `@node`: options are not inherited."""
    return vars(cls).get(_OPTIONS)


def _ports_on(member: object) -> tuple[tuple[str, dict[str, Any]], ...]:
    return vars(member).get(_PORTS, ()) if isinstance(member, FunctionType) else ()


def is_hook(cls: type, name: str) -> bool:
    """A port may be named like a hook, as an input `start` is, and so may a plain attribute."""
    member = getattr(cls, name, None)
    return callable(member) and not _ports_on(member)


def bind_hook(instance: object, name: str) -> Any:
    """The class's method, whatever the instance keeps under that name. None when it has no such hook."""
    cls = type(instance)
    if not is_hook(cls, name):
        return None
    member = next(vars(owner)[name] for owner in cls.__mro__ if name in vars(owner))
    return member.__get__(instance, cls) if hasattr(type(member), "__get__") else member


def is_async(hook: object) -> bool:
    """Also under a decorator that passes the coroutine on. Found without `inspect`, which is slow to import."""
    while hook is not None and not getattr(getattr(hook, "__code__", None), "co_flags", 0) & _COROUTINE:
        hook = getattr(hook, "__wrapped__", None)
    return hook is not None


def takes_config_live(cls: type) -> bool:
    """A method of that name with other parameters is the class's own business."""
    if not is_hook(cls, "on_config"):
        return False
    import inspect

    try:
        inspect.signature(cls.on_config).bind("self", "ctx", "config")  # type: ignore[attr-defined]
    except TypeError:
        return False
    return True


def _marked_ports(cls: type) -> dict[str, list[dict[str, Any]]]:
    members = {name: member for owner in reversed(cls.__mro__) for name, member in vars(owner).items()}
    ports: dict[str, list[dict[str, Any]]] = {"input": [], "output": []}
    for name, member in members.items():
        for direction, port in _ports_on(member):
            ports[direction].append({"name": name} | port)
    return ports


def ports_of(cls: type) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The inputs and the outputs, as a plan lists them, inherited ones first."""
    ports = _marked_ports(cls)
    for port in ports["input"]:
        del port["audio_window"]
    return ports["input"], ports["output"]


def audio_windows_of(cls: type) -> dict[str, AudioWindowContract]:
    return {port["name"]: port["audio_window"] for port in _marked_ports(cls)["input"] if port["audio_window"]}


def _port_marker(direction: str, name: str | None, description: str, **port: object) -> Callable[[_Method], _Method]:
    if callable(name):
        raise TypeError(f"write @node.{direction}(), with the brackets")
    expect("a port's name", name, str, optional=True)
    expect("description", description, str)
    port["description"] = description
    if name is not None:
        port["name"] = name

    def mark(method: _Method) -> _Method:
        if not isinstance(method, FunctionType):
            raise TypeError(f"@node.{direction}() goes directly above a method, as in `def video(self) -> None: ...`")
        setattr(method, _PORTS, (*_ports_on(method), (direction, port)))
        return method

    return mark


class NodeDecorator:
    """`@node` makes a class a node. `@node.input(...)` and `@node.output()` make its methods ports."""

    if TYPE_CHECKING:

        @overload
        def __call__(self, cls: _Class, /) -> _Class: ...

        @overload
        def __call__(
            self,
            /,
            *,
            execution: Execution | None = None,
            interval_ms: float = 0,
            timeout_s: float | None = None,
            description: str = "",
            concurrency: int = 1,
            setup_timeout_s: float = 10,
            scheduling: Scheduling = "normal",
        ) -> Callable[[_Class], _Class]: ...

    def __call__(
        self,
        cls: type | None = None,
        /,
        *,
        execution: Execution | None = None,
        interval_ms: float = 0,
        timeout_s: float | None = None,
        description: str = "",
        concurrency: int = 1,
        setup_timeout_s: float = 10,
        scheduling: Scheduling = "normal",
    ) -> object:
        options = Options(execution, interval_ms, timeout_s, description, concurrency, setup_timeout_s, scheduling)

        def mark(cls: object) -> object:
            if not isinstance(cls, type):
                raise TypeError('@node goes above a class, and takes keywords only, as in execution="manual"')
            setattr(cls, _OPTIONS, options)
            return cls

        return mark if cls is None else mark(cls)

    def input(
        self,
        name: str | None = None,
        *,
        delivery_profile: DeliveryProfile,
        capacity: int | None = None,
        description: str = "",
        audio_window: AudioWindowContract | None = None,
    ) -> Callable[[_Method], _Method]:
        """An input, named after the method unless it has `name`.

        A reader that falls behind gets the latest bag (`newest`), loses the oldest past `capacity` (`ordered`), or
        makes the writer wait (`lossless`). With `audio_window`, it reads audio in windows of one size and format.
        """
        expect("delivery_profile", delivery_profile, str)
        expect("audio_window", audio_window, AudioWindowContract, optional=True)
        options = link_options(delivery_profile, capacity)
        return _port_marker("input", name, description, audio_window=audio_window, **options)

    def output(self, name: str | None = None, *, description: str = "") -> Callable[[_Method], _Method]:
        """An output, named after the method unless it has `name`."""
        return _port_marker("output", name, description)


node = NodeDecorator()
