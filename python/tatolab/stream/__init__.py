"""Write streams and their nodes: `@stream` builds a graph out of built-ins and `@node` classes."""

# Every node imports these modules as it starts. So they import little, and `typing` only for type checkers.

from . import clock, log
from ._builder import Exposure, StreamBuilder, stream
from ._context import Context, RuntimeContextFullAccess, RuntimeContextLimitedAccess
from ._frame import VideoFrame
from ._node import node

_LAZY = {"AudioBlock": "_audio", "AudioWindowContract": "_audio", "EncodedAudioPacket": "_audio"}
_LAZY |= {"EncodedVideoFrame": "_encoded_video", "GlslPixelEffect": "_effect"}

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._builtins import *  # noqa: F403
else:
    import importlib

    def __getattr__(name: str) -> type:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            return getattr(importlib.import_module("." + _LAZY.get(name, "_builtins"), __name__), name)
        except ModuleNotFoundError:
            raise AttributeError(name) from None


__all__ = ["Context", "Exposure", "RuntimeContextFullAccess", "RuntimeContextLimitedAccess", "StreamBuilder"]
__all__ += ["VideoFrame", "clock", "log", "node", "stream"]
if not TYPE_CHECKING:  # until every media module exists
    import os

    __all__ += importlib.import_module("._builtins", __name__).__all__
    __all__ += [n for n, m in _LAZY.items() if os.path.exists(f"{os.path.dirname(__file__)}/{m}.py")]
