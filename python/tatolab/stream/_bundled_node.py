"""The base of the classes that stand for built-ins written in Python."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar


class BundledNode:
    """A node that runs in Tatolab's own Python, which has packages that a project's may lack. Never instantiated."""

    # `module:Class` of a `@node` class with a static `describe(config)`. That raises `Refusal` for a config that
    # cannot run, or returns the keys of its entry in the plan that depend on the config, such as `outputs`.
    _implementation: ClassVar[str]
