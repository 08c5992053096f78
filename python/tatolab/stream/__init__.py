"""Write streams and their nodes: `@stream` builds a graph out of built-ins and `@node` classes.

The public modules are `clock`, `log` and `testing`. This one exports what the others define.
"""

# Every node imports these modules as it starts. So they import little, and `typing` only for type checkers.

from . import clock, log
from ._audio import AudioBlock, AudioWindowContract, EncodedAudioPacket
from ._builder import StreamBuilder, stream
from ._context import Context, RuntimeContextFullAccess, RuntimeContextLimitedAccess
from ._effect import GlslPixelEffect
from ._encoded_video import EncodedVideoFrame
from ._frame import VideoFrame
from ._native_node import native_node
from ._node import node

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._builtins import (
        CameraSource,
        DisplayWindow,
        FileSource,
        H264Decoder,
        H264Encoder,
        H265Decoder,
        H265Encoder,
        MicrophoneSource,
        Mp4Sink,
        OpusDecoder,
        OpusEncoder,
        SpeakerSink,
        TestPatternSource,
    )
    from ._exposure import Exposure
    from ._replay import ReplaySource
    from ._time_sync import TimeSync
else:

    def __getattr__(name: str) -> type:
        """The built-ins, `Exposure` and `TimeSync`, which most nodes do not need."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = {"Exposure": "_exposure", "TimeSync": "_time_sync", "ReplaySource": "_replay"}.get(name, "_builtins")
        found: type = getattr(__import__(module, globals(), level=1), name)
        return found

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AudioBlock",
    "AudioWindowContract",
    "CameraSource",
    "Context",
    "DisplayWindow",
    "EncodedAudioPacket",
    "EncodedVideoFrame",
    "Exposure",
    "FileSource",
    "GlslPixelEffect",
    "H264Decoder",
    "H264Encoder",
    "H265Decoder",
    "H265Encoder",
    "MicrophoneSource",
    "Mp4Sink",
    "OpusDecoder",
    "OpusEncoder",
    "ReplaySource",
    "RuntimeContextFullAccess",
    "RuntimeContextLimitedAccess",
    "SpeakerSink",
    "StreamBuilder",
    "TestPatternSource",
    "TimeSync",
    "VideoFrame",
    "clock",
    "log",
    "native_node",
    "node",
    "stream",
]
