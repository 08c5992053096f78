"""Write streams and their nodes: `@stream` builds a graph out of built-ins and `@node` classes."""

# Every node imports these modules as it starts. So they import little, and `typing` only for type checkers.

from . import clock, log
from ._builder import Exposure, StreamBuilder, stream
from ._builtins import DisplayWindow, FileSource, TestPatternSource
from ._context import Context, RuntimeContextFullAccess, RuntimeContextLimitedAccess
from ._frame import VideoFrame
from ._node import node

__all__ = [
    "Context",
    "DisplayWindow",
    "Exposure",
    "FileSource",
    "RuntimeContextFullAccess",
    "RuntimeContextLimitedAccess",
    "StreamBuilder",
    "TestPatternSource",
    "VideoFrame",
    "clock",
    "log",
    "node",
    "stream",
]
