"""A Python node's entry in the plan. Its class and config are checked here, but its `__init__` is not run."""

import contextlib
import difflib
import enum
import functools
import inspect
import sys
from typing import Any, NamedTuple

from .. import _config, _convert, _interpreter, _parts, _tracebacks
from ..stream._node import HOOKS, audio_windows_of, is_async, is_hook, options_of, ports_of, takes_config_live
from . import Refusal, secrets, settings, values

SMALL = 64


class Imports(NamedTuple):
    """What a node's process needs to find its class as the loader did."""

    stream_file: str
    folders: list[str]  # that the stream's file added to sys.path
    own_python: str = sys.executable  # Tatolab's, for bundled nodes


def _config_hint(name: str, cls: type) -> Any:
    parameter = _config.parameter_of(cls)
    try:
        return parameter and parameter.hint()
    except Exception as error:
        raise Refusal(
            f"node {name}: cannot evaluate the annotation of {cls.__name__}'s config ({_tracebacks.headline(error)}). "
            "Define or import that class at the top of its module, outside `if TYPE_CHECKING`"
        ) from None


def hint_of(name: str, cls: type, keys: list[str]) -> Any:
    return settings.hint_under(_config_hint(name, cls), keys)


def _check_importable(name: str, cls: type) -> None:
    steps = cls.__qualname__.split(".")
    found = functools.reduce(lambda owner, step: getattr(owner, step, None), steps, sys.modules.get(cls.__module__))
    if found is not cls or cls.__module__ == "__main__":  # type: ignore[comparison-overlap]
        raise Refusal(
            f"node {name}: its process cannot import {cls.__module__}:{cls.__qualname__} by that name. "
            "Define the class at the top level of a module, and pass what varies as config"
        )


def _accepts(function: Any, *arguments: object, **keywords: object) -> bool:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*arguments, **keywords)
    except TypeError:
        return False
    return True


def _check_methods(name: str, cls: type) -> None:
    for hook in HOOKS:
        function = inspect.getattr_static(cls, hook) if is_hook(cls, hook) else None
        if not inspect.isfunction(function):
            continue
        never_runs = inspect.isgeneratorfunction, inspect.isasyncgenfunction
        if any(test(function) for test in never_runs) or not _accepts(function, "self", "ctx"):
            raise Refusal(
                f"node {name}: {cls.__name__}.{hook} must be `def {hook}(self, ctx)` or `async def`, without yield"
            )
    if (options := options_of(cls)) and options.concurrency > 1 and not is_async(getattr(cls, "process", None)):
        raise Refusal(
            f"node {name}: only calls of `async def process` can overlap, so {cls.__name__} takes no concurrency. "
            "To share work among processes, use b.add(..., replicas=N)"
        )

    init, parameter = inspect.getattr_static(cls, "__init__"), _config.parameter_of(cls)
    positional = ["config"] if parameter and parameter.is_first else []
    keywords = {parameter.name: None} if parameter and not parameter.is_first else {}
    if inspect.isfunction(init) and not _accepts(init, "self", *positional, **keywords):
        raise Refusal(f"node {name}: {cls.__name__}.__init__ must be `(self)` or `(self, config)`")


@functools.cache
def _warn_of_misspelt_hooks(cls: type) -> None:
    if is_hook(cls, "on_config") and not takes_config_live(cls):
        print(f"warning: {cls.__name__}.on_config is not a hook: that takes (self, ctx, config)", file=sys.stderr)
    missing = [hook for hook in HOOKS if not hasattr(cls, hook)]
    for method, function in vars(cls).items():
        if inspect.isfunction(function) and not method.startswith("_") and _accepts(function, "self", "ctx"):
            for hook in difflib.get_close_matches(method.lower(), missing, n=1, cutoff=0.85):
                print(f"warning: {cls.__name__}.{method} is not a hook. Did you mean `{hook}`?", file=sys.stderr)


def check_config(name: str, cls: type, config: dict[str, Any]) -> object:
    """Returns it as the node will get it."""
    if config and _config.parameter_of(cls) is None:
        raise Refusal(
            f"node {name} takes no config, but was given: {', '.join(config)}. "
            f"Give {cls.__name__} an `__init__(self, config)`"
        )
    hint = _config_hint(name, cls)
    try:
        secrets.mark(built := _convert.build_config(hint, config))
    except _convert.Mismatch as mismatch:
        raise Refusal(f"the config of node {name}: {mismatch}") from None
    except Exception as error:  # from the class's own checks
        raise Refusal(f"the config of node {name}: {_tracebacks.headline(error)}") from None
    return built


def _is_small(value: object) -> bool:
    if isinstance(value, list | tuple):
        return len(value) <= SMALL and all(not isinstance(item, list | tuple) and _is_small(item) for item in value)
    return len(value) <= 16 * SMALL if isinstance(value, str) else isinstance(value, int | float | enum.Enum | None)


def _with_defaults(config: dict[str, Any], built: object) -> dict[str, Any]:
    """Only those that someone might `set`: a default may also be a table of any size, or unable to travel."""
    defaults, record = {}, _convert.record_in(type(built))
    for key in _convert.fields_of(record) if record else ():
        with contextlib.suppress(Exception):
            if _is_small(value := getattr(built, key)):
                defaults[key] = values.plain(value)
    return defaults | config


def check(name: str, cls: type, config_text: str) -> object:
    _check_methods(name, cls)
    _warn_of_misspelt_hooks(cls)
    if audio_windows_of(cls) and (why := _parts.why_left_out("resampler")):
        raise Refusal(f"node {name}: {why}")
    return check_config(name, cls, _config.decode(config_text))


def entry(name: str, cls: type, config: dict[str, Any], imports: Imports) -> dict[str, Any]:
    config_text = values.for_node(config)
    _check_importable(name, cls)
    built = check(name, cls, config_text)

    options = options_of(cls)
    assert options is not None  # StreamBuilder.add saw to that
    inputs, outputs = ports_of(cls)
    type_name = f"{cls.__module__}:{cls.__qualname__}"
    words = ("node", imports.stream_file, type_name, *imports.folders)
    return {
        "name": name,
        "type": type_name,
        "command": _interpreter.command(sys.executable, _interpreter.reason(), *words),
        "language": "python",
        "description": options.description or values.strict(inspect.cleandoc(vars(cls).get("__doc__") or "")),
        "execution": options.execution or ("reactive" if inputs else "continuous"),
        "interval_ns": round(options.interval_ms * 1_000_000),
        **({} if options.timeout_s is None else {"timeout_s": options.timeout_s}),
        "setup_timeout_s": options.setup_timeout_s,
        "scheduling": options.scheduling,
        **values.shown(config),
        "file_config": values.for_node(_with_defaults(config, built)),
        "config_text": config_text,
        "inputs": inputs,
        "outputs": outputs,
    }
