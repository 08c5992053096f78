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
from .clock import monotonic_now_ns

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._builtin_configs import (
        AacEncoderConfig,
        CameraSourceConfig,
        DisplayWindowConfig,
        FileSourceConfig,
        H264DecoderConfig,
        H264EncoderConfig,
        H265DecoderConfig,
        H265EncoderConfig,
        MicrophoneSourceConfig,
        Mp4SinkConfig,
        OpusDecoderConfig,
        OpusEncoderConfig,
        SpeakerSinkConfig,
        StreamSinkConfig,
        TestPatternSourceConfig,
        WavSinkConfig,
        WebViewerConfig,
    )
    from ._builtins import (
        AacEncoder,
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
        StreamSink,
        TestPatternSource,
        WavSink,
        WebViewer,
    )
    from ._exposure import Exposure
    from ._replay import ReplaySource, ReplaySourceConfig
    from ._time_sync import TimeSync
else:

    def __getattr__(name: str) -> type:
        """The built-ins and their configs, `Exposure` and `TimeSync`, which most nodes do not need."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = {"Exposure": "_exposure", "TimeSync": "_time_sync", "ReplaySource": "_replay"}
        module = modules.get(
            name.removesuffix("Config"), "_builtin_configs" if name.endswith("Config") else "_builtins"
        )
        found: type = getattr(__import__(module, globals(), level=1), name)
        return found

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "AacEncoder",
    "AacEncoderConfig",
    "AudioBlock",
    "AudioWindowContract",
    "CameraSource",
    "CameraSourceConfig",
    "Context",
    "DisplayWindow",
    "DisplayWindowConfig",
    "EncodedAudioPacket",
    "EncodedVideoFrame",
    "Exposure",
    "FileSource",
    "FileSourceConfig",
    "GlslPixelEffect",
    "H264Decoder",
    "H264DecoderConfig",
    "H264Encoder",
    "H264EncoderConfig",
    "H265Decoder",
    "H265DecoderConfig",
    "H265Encoder",
    "H265EncoderConfig",
    "MicrophoneSource",
    "MicrophoneSourceConfig",
    "Mp4Sink",
    "Mp4SinkConfig",
    "OpusDecoder",
    "OpusDecoderConfig",
    "OpusEncoder",
    "OpusEncoderConfig",
    "ReplaySource",
    "ReplaySourceConfig",
    "RuntimeContextFullAccess",
    "RuntimeContextLimitedAccess",
    "SpeakerSink",
    "SpeakerSinkConfig",
    "StreamBuilder",
    "StreamSink",
    "StreamSinkConfig",
    "TestPatternSource",
    "TestPatternSourceConfig",
    "TimeSync",
    "VideoFrame",
    "WavSink",
    "WavSinkConfig",
    "WebViewer",
    "WebViewerConfig",
    "clock",
    "log",
    "monotonic_now_ns",
    "native_node",
    "node",
    "stream",
]
