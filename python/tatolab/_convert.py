"""Builds annotated classes out of plain data: a node's config, and a bag read with `into=`.

A config is strict: an unknown key or a value of the wrong type is an error. A bag is not: its writer may send more.
No message shows a value, since that may be a secret.
"""

import collections.abc as abc
import dataclasses
import enum
import functools
import os
import sys
import types
import typing
from typing import Any, NamedTuple

_SCALARS: dict[object, str] = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}
_NOUNS = _SCALARS | {float: "a fraction", types.NoneType: "null", list: "a list", dict: "a mapping"}
_SEQUENCES: dict[object, type] = {
    **{kind: kind for kind in (list, tuple, set, frozenset)},
    **dict.fromkeys((abc.Sequence, abc.MutableSequence, abc.Iterable, abc.Collection), list),
}
_MAPPINGS = (dict, abc.Mapping, abc.MutableMapping)


class Mismatch(ValueError):
    """Data that does not fit. `problem` has `{}` where the key goes."""

    def __init__(self, problem: str, *path: object) -> None:
        self.problem = problem
        self.path = list(path)

    def __str__(self) -> str:
        key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path).removeprefix(".")
        return self.problem.replace("{}", f"'{key}'" if key else "it", 1)


class Field(NamedTuple):
    hint: Any
    required: bool


def is_model(hint: Any) -> bool:
    return isinstance(hint, type) and hasattr(hint, "model_validate") and hasattr(hint, "model_fields")


def is_record(hint: Any) -> bool:
    """Whether this is a dataclass, a TypedDict or a pydantic model."""
    return isinstance(hint, type) and (
        dataclasses.is_dataclass(hint) or hasattr(hint, "__required_keys__") or is_model(hint)
    )


def alternatives(hint: Any) -> tuple[Any, ...]:
    """The members of a union, or the one hint, without wrappers such as `Annotated` and `NotRequired`."""
    origin = typing.get_origin(hint)
    if origin in (typing.Union, types.UnionType):
        return tuple(member for argument in typing.get_args(hint) for member in alternatives(argument))
    if origin in (typing.Annotated, typing.Required, typing.NotRequired, typing.Final):
        return alternatives(typing.get_args(hint)[0])
    return alternatives(hint.type) if isinstance(hint, dataclasses.InitVar) else (hint,)


def _hints_of(cls: type) -> dict[str, Any]:
    """One at a time, so that a name imported only for type checkers leaves just its own field unchecked."""
    hints = {}
    for owner in reversed(cls.__mro__):
        scope = getattr(sys.modules.get(owner.__module__), "__dict__", {})
        inner = {name: value for name, value in vars(owner).items() if isinstance(value, type)}
        for name, annotation in getattr(owner, "__annotations__", {}).items():
            holder = type("Holder", (), {"__annotations__": {name: annotation}})
            try:
                hints[name] = typing.get_type_hints(holder, scope, inner, include_extras=True)[name]
            except (NameError, AttributeError, TypeError):
                hints[name] = Any
    return hints


def _model_fields(model: Any) -> dict[str, Field]:
    fields = {}
    by_name = model.model_config.get("populate_by_name") or model.model_config.get("validate_by_name")
    for name, field in model.model_fields.items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias or name])
        for alias in [*aliases, name] if by_name else aliases:
            fields[getattr(alias, "path", [alias])[0]] = Field(field.annotation, field.is_required())
    return fields


@functools.cache
def fields_of(record: Any) -> dict[str, Field]:
    if is_model(record):
        return _model_fields(record)
    hints = _hints_of(record)
    if not dataclasses.is_dataclass(record):
        # `__required_keys__` cannot see these two words in a string annotation.
        marks: dict[object, bool] = {typing.Required: True, typing.NotRequired: False}
        return {
            name: Field(hint, marks.get(typing.get_origin(hint), name in record.__required_keys__))
            for name, hint in hints.items()
        }
    stored = dataclasses.fields(record)
    return {
        name: Field(hints[name], field.default is field.default_factory is dataclasses.MISSING)
        for name, field in record.__dataclass_fields__.items()
        if field.init and (field in stored or isinstance(hints[name], dataclasses.InitVar))
    }


def _wrong(expected: str, value: object) -> Mismatch:
    return Mismatch(f"{{}} must be {expected}, not {_NOUNS.get(type(value), type(value).__name__)}")


def _under(key: object, hint: Any, value: Any, strict: bool) -> Any:
    if type(value) is hint:
        return value
    try:
        return convert(hint, value, strict)
    except Mismatch as mismatch:
        mismatch.path.insert(0, key)
        raise


def _model(model: Any, value: dict[str, Any], strict: bool) -> object:
    if not strict and model.model_config.get("extra") == "forbid":
        value = {key: item for key, item in value.items() if key in fields_of(model)}
    try:
        return model.model_validate(value)
    except sys.modules["pydantic"].ValidationError as error:
        first = error.errors()[0]
        problem = "{} is missing" if first["type"] == "missing" else f"{{}} is not valid: {first['msg']}"
        raise Mismatch(problem, *first["loc"]) from None


def _record(record: Any, value: Any, strict: bool) -> object:
    if not isinstance(value, dict):
        raise _wrong("a mapping", value)
    fields = fields_of(record)
    model = is_model(record)
    if strict and not (model and record.model_config.get("extra") in ("allow", "ignore")):
        for key in value:
            if key not in fields:
                raise Mismatch(f"{{}} is unknown. {record.__name__} has: {', '.join(fields) or 'no keys'}", key)
    if model:
        return _model(record, value, strict)

    arguments = {}
    for name, field in fields.items():
        if name in value:
            arguments[name] = _under(name, field.hint, value[name], strict)
        elif field.required:
            raise Mismatch(f"{{}} is missing. {record.__name__} has: {', '.join(fields)}", name)
    return record(**arguments)


def _scalar(hint: Any, value: Any) -> object:
    if type(value) is hint:
        return value
    if (hint is float and type(value) is int) or (hint is int and type(value) is float and value.is_integer()):
        return hint(value)
    raise _wrong(_SCALARS[hint], value)


def _choice(choices: abc.Iterable[Any], value: Any) -> object:
    """One of an enum's members or a Literal's values."""
    pairs = [(choice.value if isinstance(choice, enum.Enum) else choice, choice) for choice in choices]
    for plain, choice in pairs:
        if value == (list(plain) if isinstance(plain, tuple) else plain):
            return choice
    for _, choice in pairs:
        if isinstance(choice, enum.Enum) and value == choice.name:
            return choice
    raise Mismatch(f"{{}} must be one of: {', '.join(str(plain) for plain, _ in pairs)}")


def _sequence(kind: type, hints: tuple[Any, ...], value: Any, strict: bool) -> object:
    if not isinstance(value, list):
        raise _wrong("a list", value)
    if kind is not tuple or not hints or hints[-1] is ...:
        hints = (hints[0] if hints else Any,) * len(value)
    elif len(hints) != len(value):
        raise Mismatch(f"{{}} must have {len(hints)} items, not {len(value)}")
    return kind([_under(index, hints[index], item, strict) for index, item in enumerate(value)])


def _mapping(hints: tuple[Any, ...], value: Any, strict: bool) -> object:
    if not isinstance(value, dict):
        raise _wrong("a mapping", value)
    key_hint, item_hint = hints or (Any, Any)
    return {_under(key, key_hint, key, strict): _under(key, item_hint, item, strict) for key, item in value.items()}


def _union(members: tuple[Any, ...], value: Any, strict: bool) -> object:
    if type(value) in members:
        return value
    mismatches = []
    for member in members:
        if member is not types.NoneType:
            try:
                return convert(member, value, strict)
            except Mismatch as mismatch:
                mismatches.append(mismatch)
    raise max(mismatches, key=lambda mismatch: len(mismatch.path))


def _instance(cls: Any, value: Any, strict: bool) -> object:
    if cls in _SCALARS:
        return _scalar(cls, value) if strict else value
    if not strict and hasattr(cls, "from_bag") and isinstance(value, dict):
        return cls.from_bag(value)
    if is_record(cls):
        return _record(cls, value, strict)
    if issubclass(cls, enum.Flag) and type(value) is int:
        return cls(value)
    if issubclass(cls, enum.Enum):
        return _choice(cls, value)
    if issubclass(cls, tuple) and hasattr(cls, "_fields"):
        hints = _hints_of(cls)
        return cls._make(_sequence(tuple, tuple(hints.get(name, Any) for name in cls._fields), value, strict))
    if issubclass(cls, os.PathLike) and cls is not os.PathLike:
        return cls(_scalar(str, value))
    return value


def convert(hint: Any, value: Any, strict: bool) -> Any:
    """`value` as the type `hint`. A hint that is not understood lets anything through."""
    members = alternatives(hint)
    if len(members) > 1:
        return _union(members, value, strict)
    origin, arguments = typing.get_origin(members[0]) or members[0], typing.get_args(members[0])
    if origin is typing.Literal:
        return _choice(arguments, value)
    if not isinstance(origin, type):
        return value
    if origin in _SEQUENCES:
        return _sequence(_SEQUENCES[origin], arguments, value, strict)
    if origin in _MAPPINGS:
        return _mapping(arguments, value, strict)
    return _instance(origin, value, strict)


def record_in(hint: Any) -> Any:
    """The dataclass, TypedDict or model that `hint` names, also as `Config | None`. None if it names none."""
    return next(filter(is_record, (typing.get_origin(member) or member for member in alternatives(hint))), None)


def is_mapping(hint: Any) -> bool:
    return any((typing.get_origin(member) or member) in _MAPPINGS for member in alternatives(hint))


def build_config(hint: Any, config: dict[str, Any]) -> object:
    record = record_in(hint)
    return config if record is None else _record(record, config, strict=True)


def build_from_bag(record: Any, bag: dict[str, Any]) -> object:
    try:
        return _record(record, bag, strict=False)
    except Mismatch as mismatch:
        raise ValueError(
            f"cannot read the bag as {record.__name__}: {mismatch}. The bag has: {', '.join(bag)}"
        ) from None
