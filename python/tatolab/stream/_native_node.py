"""The base of the classes that stand for nodes written in C: the built-ins, and a user's own."""

from __future__ import annotations

import os

from ._node import expect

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


class OwnNativeNode(NativeNode):
    """Its `_program` is a path as the user gave it. The loader fills in its `_description`."""

    _wanted: ClassVar[str | None]


def native_node(path: str | os.PathLike[str], name: str | None = None) -> type[NativeNode]:
    """The node in a C program of your own, for `StreamBuilder.add`.

    `path` is absolute, or relative to the project. `name` picks one of its classes, if it has several.
    """
    program = os.fspath(path) if isinstance(path, os.PathLike) else path
    expect("a program's path", program, str)
    expect("a class's name", name, str, optional=True)
    if not program or "\0" in program:
        raise ValueError(f'{program!r} is not a path. Write it as in native_node("build/imu")')
    # The program is not run here, since a Python node may import the stream's file too.
    return type(name or os.path.basename(program), (OwnNativeNode,), {"_program": program, "_wanted": name})
