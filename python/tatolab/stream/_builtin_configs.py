"""The built-ins' configs. Written by tools/generate_builtins.py: change their C declarations."""

from typing import Literal, Required, TypedDict


class AacEncoderConfig(TypedDict, total=False):
    """The config of `AacEncoder`."""

    bitrate_bps: int


class CameraSourceConfig(TypedDict, total=False):
    """The config of `CameraSource`."""

    device_id: str
    max_width: int
    max_height: int
    fps: float
    format: Literal["yuyv", "nv12", "mjpeg", "uyvy", "yu12", "rgb24", "grey", "y16"]
    transport: Literal["tcp", "udp"]
    stall_timeout_seconds: float
    decoder: Literal["auto", "nvdec", "vaapi", "software"]


class DisplayWindowConfig(TypedDict, total=False):
    """The config of `DisplayWindow`."""

    title: str
    width: int
    height: int
    scaling: Literal["fit", "fill", "stretch"]


class FileSourceConfig(TypedDict, total=False):
    """The config of `FileSource`."""

    path: Required[str]
    loop: bool
    realtime: bool
    decoder: Literal["auto", "nvdec", "vaapi", "software"]


class H264DecoderConfig(TypedDict, total=False):
    """The config of `H264Decoder`."""

    decoder: Literal["auto", "nvdec", "vaapi", "software"]


class H264EncoderConfig(TypedDict, total=False):
    """The config of `H264Encoder`."""

    bitrate_bps: int
    keyframe_interval_seconds: float
    encoder: Literal["auto", "nvenc", "vaapi", "software"]


class H265DecoderConfig(TypedDict, total=False):
    """The config of `H265Decoder`."""

    decoder: Literal["auto", "nvdec", "vaapi", "software"]


class H265EncoderConfig(TypedDict, total=False):
    """The config of `H265Encoder`."""

    bitrate_bps: int
    keyframe_interval_seconds: float
    encoder: Literal["auto", "nvenc", "vaapi", "software"]


class MicrophoneSourceConfig(TypedDict, total=False):
    """The config of `MicrophoneSource`."""

    device_id: str
    sample_rate: int
    channels: int


class Mp4SinkConfig(TypedDict, total=False):
    """The config of `Mp4Sink`."""

    path: Required[str]
    pre_roll_seconds: float
    segment_seconds: float
    keep_seconds: float
    keep_bytes: int


class OpusDecoderConfig(TypedDict, total=False):
    """The config of `OpusDecoder`."""


class OpusEncoderConfig(TypedDict, total=False):
    """The config of `OpusEncoder`."""

    bitrate_bps: int


class SpeakerSinkConfig(TypedDict, total=False):
    """The config of `SpeakerSink`."""

    device_id: str


class StreamSinkConfig(TypedDict, total=False):
    """The config of `StreamSink`."""

    url: Required[str]


class TestPatternSourceConfig(TypedDict, total=False):
    """The config of `TestPatternSource`."""

    width: int
    height: int
    fps: float
    pattern: Literal["bars", "motion"]


class WavSinkConfig(TypedDict, total=False):
    """The config of `WavSink`."""

    path: Required[str]


class WebViewerConfig(TypedDict, total=False):
    """The config of `WebViewer`."""

    port: int
    host: str
    token: str
    allow_host: str
