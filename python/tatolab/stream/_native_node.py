"""The base of the classes that stand for built-in nodes."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, ClassVar


class NativeNode:
    """A node that runs as a native program. Pass the class to `StreamBuilder.add`: it is never instantiated."""

    # The program's file name in tatolab/libexec/, and this class's entry in its `--describe`.
    _program: ClassVar[str]
    _description: ClassVar[dict[str, Any]]

    # Keeps pytest from collecting TestPatternSource wherever it is imported.
    __test__ = False
