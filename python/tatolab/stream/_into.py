"""`into=`: how each class is built from a bag."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_builders: dict[object, Callable[[dict[str, Any]], object]] = {dict: dict}


def _make_builder(into: Any) -> Callable[[dict[str, Any]], object]:
    if hasattr(into, "from_bag"):
        return into.from_bag  # type: ignore[no-any-return]
    from .. import _convert

    if record := _convert.record_in(into):
        return lambda bag: _convert.build_from_bag(record, bag)
    raise TypeError(f"into= takes a dataclass, a TypedDict, a pydantic model or a class with from_bag, not {into!r}")


def builder_for(into: object) -> Callable[[dict[str, Any]], object]:
    try:
        return _builders[into]
    except (KeyError, TypeError):
        pass
    return _builders.setdefault(into, _make_builder(into))
