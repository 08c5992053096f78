"""How a node's class takes its config, and the text in which a config travels from the loader to the node."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# JSON's keys are text, so a dict with other keys travels as {PAIRS: [[key, value], ...]}.
PAIRS = "$pairs"

_TAKES_ANY_ARGUMENTS = 0x04 | 0x08  # CO_VARARGS, CO_VARKEYWORDS
_NAMES_OF_DICT = ("dict", "Dict", "Mapping", "MutableMapping")


def decode(text: str) -> dict[str, Any]:
    if text == "{}":
        return {}  # spares the import
    import json

    config: dict[str, Any] = json.loads(text, object_hook=lambda found: dict(found.get(PAIRS, found)))
    return config


class Parameter:
    """The parameter of a class's `__init__` that takes the config. Found without `inspect`, which is slow to import."""

    def __init__(self, owner: type, init: Any, name: str) -> None:
        code = init.__code__
        self.owner = owner
        self.init = init
        self.name = name
        self.is_first = code.co_argcount > 1 and code.co_varnames[1] == name

    def hint(self) -> Any:
        """The annotation, with the strings in it evaluated. None when there is none."""
        return self._resolve(self.init.__annotations__.get(self.name))

    def _resolve(self, hint: Any) -> Any:
        hint = getattr(hint, "__forward_arg__", hint)
        if isinstance(hint, str):
            name = hint.partition("[")[0].rpartition(".")[2]
            if name == "Any" or name in _NAMES_OF_DICT:
                return None if name == "Any" else dict  # its names may be imported for type checkers only
            return self._resolve(eval(hint, self.init.__globals__, dict(vars(self.owner))))
        if hint is None or isinstance(hint, type) or getattr(hint, "__origin__", None) is dict:
            return hint
        import typing

        from ._convert import alternatives

        members = alternatives(hint)
        return hint if members == (hint,) else typing.Union[tuple(map(self._resolve, members))]  # noqa: UP007

    def is_for_config(self) -> bool:
        """One with another name and a default, such as `threshold: float = 0.5`, must be annotated as a config is."""
        if self.name == "config" or not (self.init.__defaults__ or self.init.__kwdefaults__):
            return True
        from . import _convert

        try:
            hint = self.hint()
        except Exception:
            return False
        return _convert.record_in(hint) is not None or _convert.is_mapping(hint)

    def build(self, config: dict[str, Any]) -> object:
        hint = self.hint()
        if hint is None or getattr(hint, "__origin__", hint) is dict:
            return config
        from . import _convert

        return _convert.build_config(hint, config)


def parameter_of(cls: type) -> Parameter | None:
    """The parameter named `config`, or else the only one if it fits. None when the class takes no config."""
    for owner in cls.__mro__:
        init = vars(owner).get("__init__")
        while init is not None and hasattr(init, "__wrapped__"):
            init = init.__wrapped__
        if init is None or not hasattr(init, "__code__"):
            continue
        code = init.__code__
        names = code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]
        if "config" in names or len(names) == 1:
            parameter = Parameter(owner, init, "config" if "config" in names else names[0])
            return parameter if parameter.is_for_config() else None
        if names or not code.co_flags & _TAKES_ANY_ARGUMENTS:
            return None
        # `(self, *args, **kwargs)` passes them on, so a base class decides.
    return None


def construct(cls: type, config: dict[str, Any]) -> object:
    parameter = parameter_of(cls)
    if parameter is None:
        return cls()
    built = parameter.build(config)
    return cls(built) if parameter.is_first else cls(**{parameter.name: built})
