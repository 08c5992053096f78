"""The built-in nodes. Written by tools/generate_builtins.py: change their C declarations instead."""

from typing import Any, ClassVar

from ._native_node import NativeNode

__all__ = [
    "AacEncoder",
    "CameraSource",
    "DisplayWindow",
    "FileSource",
    "H264Decoder",
    "H264Encoder",
    "H265Decoder",
    "H265Encoder",
    "MicrophoneSource",
    "Mp4Sink",
    "OpusDecoder",
    "OpusEncoder",
    "SpeakerSink",
    "StreamSink",
    "TestPatternSource",
    "WavSink",
    "WebViewer",
]


class AacEncoder(NativeNode):
    """Compresses audio as AAC, which every player and RTMP take.

    Ports:
        audio (input, ordered): Audio of any rate, in blocks of any size.
        encoded_audio (output): A packet of 1,024 samples a bag.

    Config:
        bitrate_bps (int, 6000 to 510000; optional): Bits a second: 64,000 a channel by default, and 256,000 a channel
            at most.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "AacEncoder",
        "help": "Compresses audio as AAC, which every player and RTMP take.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "audio",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Audio of any rate, in blocks of any size",
            },
        ],
        "outputs": [
            {
                "name": "encoded_audio",
                "description": "A packet of 1,024 samples a bag",
            },
        ],
        "config": [
            {
                "name": "bitrate_bps",
                "help": "Bits a second: 64,000 a channel by default, and 256,000 a channel at most",
                "type": "int",
                "required": False,
                "min": 6000,
                "max": 510000,
            },
        ],
    }


class CameraSource(NativeNode):
    """Takes video from a USB or network camera, and comes back when the camera does.

    Ports:
        video (output): The camera's frames.
        encoded_video (output): A network camera's H.264 or H.265, as it came.
        audio (output): A network camera's audio.

    Config:
        device_id (str; optional): A V4L2 device, or an `rtsp://` or `http://` URL; by default the first device.
        max_width (int, 2 to 16384; default 1920): Wider frames are scaled down.
        max_height (int, 2 to 16384; default 1080): Taller frames are scaled down.
        fps (float, 0.001 to 1000; optional): The most frames a second on `video`.
        format ("yuyv", "nv12", "mjpeg", "uyvy", "yu12", "rgb24", "grey" or "y16"; optional): What to ask a V4L2 device
            for.
        transport ("tcp" or "udp"; default "tcp"): How RTSP carries the media.
        stall_timeout_seconds (float, 0.1 to 3600; default 5): A camera that sends no frame for this long is opened
            anew.
        decoder ("auto", "nvdec", "vaapi" or "software"; default "auto"): What decodes video; `auto` takes the first of
            the others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "CameraSource",
        "help": "Takes video from a USB or network camera, and comes back when the camera does.",
        "execution": "manual",
        "interval_ns": 0,
        "inputs": [],
        "outputs": [
            {
                "name": "video",
                "description": "The camera's frames",
            },
            {
                "name": "encoded_video",
                "description": "A network camera's H.264 or H.265, as it came",
            },
            {
                "name": "audio",
                "description": "A network camera's audio",
            },
        ],
        "config": [
            {
                "name": "device_id",
                "help": "A V4L2 device, or an `rtsp://` or `http://` URL; by default the first device",
                "type": "str",
                "required": False,
            },
            {
                "name": "max_width",
                "help": "Wider frames are scaled down",
                "type": "int",
                "required": False,
                "default": 1920,
                "min": 2,
                "max": 16384,
            },
            {
                "name": "max_height",
                "help": "Taller frames are scaled down",
                "type": "int",
                "required": False,
                "default": 1080,
                "min": 2,
                "max": 16384,
            },
            {
                "name": "fps",
                "help": "The most frames a second on `video`",
                "type": "float",
                "required": False,
                "min": 0.001,
                "max": 1000.0,
            },
            {
                "name": "format",
                "help": "What to ask a V4L2 device for",
                "type": "str",
                "required": False,
                "choices": [
                    "yuyv",
                    "nv12",
                    "mjpeg",
                    "uyvy",
                    "yu12",
                    "rgb24",
                    "grey",
                    "y16",
                ],
            },
            {
                "name": "transport",
                "help": "How RTSP carries the media",
                "type": "str",
                "required": False,
                "default": "tcp",
                "choices": [
                    "tcp",
                    "udp",
                ],
            },
            {
                "name": "stall_timeout_seconds",
                "help": "A camera that sends no frame for this long is opened anew",
                "type": "float",
                "required": False,
                "default": 5,
                "min": 0.1,
                "max": 3600.0,
            },
            {
                "name": "decoder",
                "help": "What decodes video; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvdec",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class DisplayWindow(NativeNode):
    """Shows video in a window. With no display it warns once and discards the frames.

    Ports:
        video (input, newest): The frames to show.

    Config:
        title (str; optional): The window's title, in place of the node's name.
        width (int, 1 to 16384; default 1280): The window's width when it opens.
        height (int, 1 to 16384; default 720): The window's height when it opens.
        scaling ("fit", "fill" or "stretch"; default "fit"): Whether a frame of another shape gets black bars, is
            cropped or is distorted.
    """

    _program: ClassVar[str] = "tatolab-sdl"
    _description: ClassVar[dict[str, Any]] = {
        "name": "DisplayWindow",
        "help": "Shows video in a window. With no display it warns once and discards the frames.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "video",
                "delivery_profile": "newest",
                "description": "The frames to show",
            },
        ],
        "outputs": [],
        "config": [
            {
                "name": "title",
                "help": "The window's title, in place of the node's name",
                "type": "str",
                "required": False,
            },
            {
                "name": "width",
                "help": "The window's width when it opens",
                "type": "int",
                "required": False,
                "default": 1280,
                "min": 1,
                "max": 16384,
            },
            {
                "name": "height",
                "help": "The window's height when it opens",
                "type": "int",
                "required": False,
                "default": 720,
                "min": 1,
                "max": 16384,
            },
            {
                "name": "scaling",
                "help": "Whether a frame of another shape gets black bars, is cropped or is distorted",
                "type": "str",
                "required": False,
                "default": "fit",
                "choices": [
                    "fit",
                    "fill",
                    "stretch",
                ],
            },
        ],
    }


class FileSource(NativeNode):
    """Plays a video or audio file, and finishes at its end.

    Ports:
        video (output): The file's frames, each with its `position_ns` in the file.
        audio (output): The file's audio, at its own rate and with its own channels, and `position_ns`.

    Config:
        path (str; required): The file: absolute, under `~` or in the project.
        loop (bool; default False): Start again at the end, and never finish.
        realtime (bool; default True): Play at the file's own speed; otherwise as fast as the stream can, losing
            nothing.
        decoder ("auto", "nvdec", "vaapi" or "software"; default "auto"): What decodes video; `auto` takes the first of
            the others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "FileSource",
        "help": "Plays a video or audio file, and finishes at its end.",
        "execution": "continuous",
        "interval_ns": 0,
        "inputs": [],
        "outputs": [
            {
                "name": "video",
                "description": "The file's frames, each with its `position_ns` in the file",
            },
            {
                "name": "audio",
                "description": "The file's audio, at its own rate and with its own channels, and `position_ns`",
            },
        ],
        "config": [
            {
                "name": "path",
                "help": "The file: absolute, under `~` or in the project",
                "type": "str",
                "required": True,
            },
            {
                "name": "loop",
                "help": "Start again at the end, and never finish",
                "type": "bool",
                "required": False,
                "default": False,
            },
            {
                "name": "realtime",
                "help": "Play at the file's own speed; otherwise as fast as the stream can, losing nothing",
                "type": "bool",
                "required": False,
                "default": True,
            },
            {
                "name": "decoder",
                "help": "What decodes video; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvdec",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class H264Decoder(NativeNode):
    """Decodes H.264 video, from its next keyframe on.

    Ports:
        encoded_video (input, ordered): Access units from one encoder or camera.
        video (output): The frames, in the order in which they are shown.

    Config:
        decoder ("auto", "nvdec", "vaapi" or "software"; default "auto"): What decodes video; `auto` takes the first of
            the others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "H264Decoder",
        "help": "Decodes H.264 video, from its next keyframe on.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "encoded_video",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Access units from one encoder or camera",
            },
        ],
        "outputs": [
            {
                "name": "video",
                "description": "The frames, in the order in which they are shown",
            },
        ],
        "config": [
            {
                "name": "decoder",
                "help": "What decodes video; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvdec",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class H264Encoder(NativeNode):
    """Compresses video to H.264, on a GPU or else in software.

    Ports:
        video (input, ordered): The frames to encode.
        encoded_video (output): One access unit for each frame.

    Config:
        bitrate_bps (int, 1000 to 800000000; optional): Bits a second to aim for; without it the quality is constant.
        keyframe_interval_seconds (float, 0 to 3600; default 2): The time between keyframes; at 0 every frame is one.
        encoder ("auto", "nvenc", "vaapi" or "software"; default "auto"): What encodes; `auto` takes the first of the
            others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "H264Encoder",
        "help": "Compresses video to H.264, on a GPU or else in software.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "video",
                "delivery_profile": "ordered",
                "description": "The frames to encode",
            },
        ],
        "outputs": [
            {
                "name": "encoded_video",
                "description": "One access unit for each frame",
            },
        ],
        "config": [
            {
                "name": "bitrate_bps",
                "help": "Bits a second to aim for; without it the quality is constant",
                "type": "int",
                "required": False,
                "min": 1000,
                "max": 800000000,
            },
            {
                "name": "keyframe_interval_seconds",
                "help": "The time between keyframes; at 0 every frame is one",
                "type": "float",
                "required": False,
                "default": 2,
                "min": 0.0,
                "max": 3600.0,
            },
            {
                "name": "encoder",
                "help": "What encodes; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvenc",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class H265Decoder(NativeNode):
    """Decodes H.265 video, from its next keyframe on.

    Ports:
        encoded_video (input, ordered): Access units from one encoder or camera.
        video (output): The frames, in the order in which they are shown.

    Config:
        decoder ("auto", "nvdec", "vaapi" or "software"; default "auto"): What decodes video; `auto` takes the first of
            the others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "H265Decoder",
        "help": "Decodes H.265 video, from its next keyframe on.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "encoded_video",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Access units from one encoder or camera",
            },
        ],
        "outputs": [
            {
                "name": "video",
                "description": "The frames, in the order in which they are shown",
            },
        ],
        "config": [
            {
                "name": "decoder",
                "help": "What decodes video; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvdec",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class H265Encoder(NativeNode):
    """Compresses video to H.265, on a GPU or else in software.

    Ports:
        video (input, ordered): The frames to encode.
        encoded_video (output): One access unit for each frame.

    Config:
        bitrate_bps (int, 1000 to 800000000; optional): Bits a second to aim for; without it the quality is constant.
        keyframe_interval_seconds (float, 0 to 3600; default 2): The time between keyframes; at 0 every frame is one.
        encoder ("auto", "nvenc", "vaapi" or "software"; default "auto"): What encodes; `auto` takes the first of the
            others that works.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "H265Encoder",
        "help": "Compresses video to H.265, on a GPU or else in software.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "video",
                "delivery_profile": "ordered",
                "description": "The frames to encode",
            },
        ],
        "outputs": [
            {
                "name": "encoded_video",
                "description": "One access unit for each frame",
            },
        ],
        "config": [
            {
                "name": "bitrate_bps",
                "help": "Bits a second to aim for; without it the quality is constant",
                "type": "int",
                "required": False,
                "min": 1000,
                "max": 800000000,
            },
            {
                "name": "keyframe_interval_seconds",
                "help": "The time between keyframes; at 0 every frame is one",
                "type": "float",
                "required": False,
                "default": 2,
                "min": 0.0,
                "max": 3600.0,
            },
            {
                "name": "encoder",
                "help": "What encodes; `auto` takes the first of the others that works",
                "type": "str",
                "required": False,
                "default": "auto",
                "choices": [
                    "auto",
                    "nvenc",
                    "vaapi",
                    "software",
                ],
            },
        ],
    }


class MicrophoneSource(NativeNode):
    """Records from an audio device.

    Ports:
        audio (output): Blocks of about 20 ms, timestamped at capture.

    Config:
        device_id (str; default "default"): An ALSA device, such as `hw:1,0`.
        sample_rate (int, 8000 to 384000; default 48000): Samples a second, converted if the device lacks that rate.
        channels (int, 1 to 64; default 1): How many channels, mixed if the device lacks that number.
    """

    _program: ClassVar[str] = "tatolab-alsa"
    _description: ClassVar[dict[str, Any]] = {
        "name": "MicrophoneSource",
        "help": "Records from an audio device.",
        "execution": "continuous",
        "interval_ns": 0,
        "inputs": [],
        "outputs": [
            {
                "name": "audio",
                "description": "Blocks of about 20 ms, timestamped at capture",
            },
        ],
        "config": [
            {
                "name": "device_id",
                "help": "An ALSA device, such as `hw:1,0`",
                "type": "str",
                "required": False,
                "default": "default",
            },
            {
                "name": "sample_rate",
                "help": "Samples a second, converted if the device lacks that rate",
                "type": "int",
                "required": False,
                "default": 48000,
                "min": 8000,
                "max": 384000,
            },
            {
                "name": "channels",
                "help": "How many channels, mixed if the device lacks that number",
                "type": "int",
                "required": False,
                "default": 1,
                "min": 1,
                "max": 64,
            },
        ],
    }


class Mp4Sink(NativeNode):
    """Records encoded video and audio to MP4 files that play even after a kill.

    Ports:
        tracks (input, ordered): H.264, H.265, AAC or Opus. Each link is a track.
        record (input, ordered): If linked, a file from each `on` of true to the next of false.
        clips (output): The `path`, `start_ns` and `end_ns` of each finished file.

    Config:
        path (str; required): The file: absolute, under `~` or in the project. It may hold `strftime` fields.
        pre_roll_seconds (float, 0 to 3600; default 0): A clip starts at least this long before its event, and up to one
            keyframe interval earlier.
        segment_seconds (float, 0.1 to 86400; optional): Starts a new file at the first keyframe after this long.
        keep_seconds (float, 1 to 1000000000; optional): Deletes this sink's files this long after they end.
        keep_bytes (int, 1 to 1e+15; optional): Deletes this sink's oldest files while they take more than this.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "Mp4Sink",
        "help": "Records encoded video and audio to MP4 files that play even after a kill.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "tracks",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "H.264, H.265, AAC or Opus. Each link is a track",
            },
            {
                "name": "record",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "If linked, a file from each `on` of true to the next of false",
            },
        ],
        "outputs": [
            {
                "name": "clips",
                "description": "The `path`, `start_ns` and `end_ns` of each finished file",
            },
        ],
        "config": [
            {
                "name": "path",
                "help": "The file: absolute, under `~` or in the project. It may hold `strftime` fields",
                "type": "str",
                "required": True,
            },
            {
                "name": "pre_roll_seconds",
                "help": "A clip starts at least this long before its event, and up to one keyframe interval earlier",
                "type": "float",
                "required": False,
                "default": 0,
                "min": 0.0,
                "max": 3600.0,
            },
            {
                "name": "segment_seconds",
                "help": "Starts a new file at the first keyframe after this long",
                "type": "float",
                "required": False,
                "min": 0.1,
                "max": 86400.0,
            },
            {
                "name": "keep_seconds",
                "help": "Deletes this sink's files this long after they end",
                "type": "float",
                "required": False,
                "min": 1.0,
                "max": 1000000000.0,
            },
            {
                "name": "keep_bytes",
                "help": "Deletes this sink's oldest files while they take more than this",
                "type": "int",
                "required": False,
                "min": 1,
                "max": 1000000000000000,
            },
        ],
    }


class OpusDecoder(NativeNode):
    """Turns Opus packets back into audio.

    Ports:
        encoded_audio (input, ordered): Opus packets.
        audio (output): A block of `f32` at 48 kHz for each packet.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "OpusDecoder",
        "help": "Turns Opus packets back into audio.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "encoded_audio",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Opus packets",
            },
        ],
        "outputs": [
            {
                "name": "audio",
                "description": "A block of `f32` at 48 kHz for each packet",
            },
        ],
        "config": [],
    }


class OpusEncoder(NativeNode):
    """Compresses audio as Opus.

    Ports:
        audio (input, ordered): Audio of any rate, in blocks of any size.
        encoded_audio (output): A packet of 20 ms a bag.

    Config:
        bitrate_bps (int, 6000 to 510000; optional): Bits a second: 48,000 a channel by default, and 256,000 a channel
            at most.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "OpusEncoder",
        "help": "Compresses audio as Opus.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "audio",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Audio of any rate, in blocks of any size",
            },
        ],
        "outputs": [
            {
                "name": "encoded_audio",
                "description": "A packet of 20 ms a bag",
            },
        ],
        "config": [
            {
                "name": "bitrate_bps",
                "help": "Bits a second: 48,000 a channel by default, and 256,000 a channel at most",
                "type": "int",
                "required": False,
                "min": 6000,
                "max": 510000,
            },
        ],
    }


class SpeakerSink(NativeNode):
    """Plays audio on an audio device.

    Ports:
        audio (input, ordered): Audio of any rate, in blocks of any size.
        flush (input, ordered): Any bag silences the audio that is queued, in the link and in the device.

    Config:
        device_id (str; default "default"): An ALSA device, such as `hw:0,0`.
    """

    _program: ClassVar[str] = "tatolab-alsa"
    _description: ClassVar[dict[str, Any]] = {
        "name": "SpeakerSink",
        "help": "Plays audio on an audio device.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "audio",
                "delivery_profile": "ordered",
                "description": "Audio of any rate, in blocks of any size",
            },
            {
                "name": "flush",
                "delivery_profile": "ordered",
                "description": "Any bag silences the audio that is queued, in the link and in the device",
            },
        ],
        "outputs": [],
        "config": [
            {
                "name": "device_id",
                "help": "An ALSA device, such as `hw:0,0`",
                "type": "str",
                "required": False,
                "default": "default",
            },
        ],
    }


class StreamSink(NativeNode):
    """Publishes encoded video and audio to a media server, and reconnects.

    Ports:
        tracks (input, ordered): H.264, H.265, AAC or Opus. Each link is a track.

    Config:
        url (str; required): Where to publish: `rtsp://`, `rtmp://` or `srt://`.
    """

    _program: ClassVar[str] = "tatolab-ffmpeg"
    _description: ClassVar[dict[str, Any]] = {
        "name": "StreamSink",
        "help": "Publishes encoded video and audio to a media server, and reconnects.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "tracks",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "H.264, H.265, AAC or Opus. Each link is a track",
            },
        ],
        "outputs": [],
        "config": [
            {
                "name": "url",
                "help": "Where to publish: `rtsp://`, `rtmp://` or `srt://`",
                "type": "str",
                "required": True,
            },
        ],
    }


class TestPatternSource(NativeNode):
    """Makes video without a camera.

    Ports:
        video (output): The pattern's frames.

    Config:
        width (int, 1 to 16384; default 1280): Width in pixels.
        height (int, 1 to 16384; default 720): Height in pixels.
        fps (float, 0.001 to 100000; default 30): Frames a second.
        pattern ("bars" or "motion"; default "bars"): Still colour bars, or a shape that moves for 2 s and then rests
            for 2 s.
    """

    _program: ClassVar[str] = "tatolab-plain"
    _description: ClassVar[dict[str, Any]] = {
        "name": "TestPatternSource",
        "help": "Makes video without a camera.",
        "execution": "continuous",
        "interval_ns": 0,
        "inputs": [],
        "outputs": [
            {
                "name": "video",
                "description": "The pattern's frames",
            },
        ],
        "config": [
            {
                "name": "width",
                "help": "Width in pixels",
                "type": "int",
                "required": False,
                "default": 1280,
                "min": 1,
                "max": 16384,
            },
            {
                "name": "height",
                "help": "Height in pixels",
                "type": "int",
                "required": False,
                "default": 720,
                "min": 1,
                "max": 16384,
            },
            {
                "name": "fps",
                "help": "Frames a second",
                "type": "float",
                "required": False,
                "default": 30,
                "min": 0.001,
                "max": 100000.0,
            },
            {
                "name": "pattern",
                "help": "Still colour bars, or a shape that moves for 2 s and then rests for 2 s",
                "type": "str",
                "required": False,
                "default": "bars",
                "choices": [
                    "bars",
                    "motion",
                ],
            },
        ],
    }


class WavSink(NativeNode):
    """Records audio, unchanged, to WAV files that play even after a kill.

    Ports:
        audio (input, ordered): Audio of any rate, in blocks of any size.

    Config:
        path (str; required): The file: absolute, under `~` or in the project. It may hold `strftime` fields.
    """

    _program: ClassVar[str] = "tatolab-plain"
    _description: ClassVar[dict[str, Any]] = {
        "name": "WavSink",
        "help": "Records audio, unchanged, to WAV files that play even after a kill.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "audio",
                "delivery_profile": "ordered",
                "capacity": 256,
                "description": "Audio of any rate, in blocks of any size",
            },
        ],
        "outputs": [],
        "config": [
            {
                "name": "path",
                "help": "The file: absolute, under `~` or in the project. It may hold `strftime` fields",
                "type": "str",
                "required": True,
            },
        ],
    }


class WebViewer(NativeNode):
    """Shows video live in a browser or a player, and logs its address.

    Ports:
        video (input, newest): The frames to show.

    Config:
        port (int, 0 to 65535; default 8480): The port; 0 picks a free one.
        host (str; default "127.0.0.1"): The address to listen on; `0.0.0.0` lets other devices in.
        token (str; optional): The password in the address: 16 characters or more. By default a new one at each start.
        allow_host (str; optional): Names by which clients may call this machine, with commas between.
    """

    _program: ClassVar[str] = "tatolab-viewer"
    _description: ClassVar[dict[str, Any]] = {
        "name": "WebViewer",
        "help": "Shows video live in a browser or a player, and logs its address.",
        "execution": "reactive",
        "interval_ns": 0,
        "inputs": [
            {
                "name": "video",
                "delivery_profile": "newest",
                "description": "The frames to show",
            },
        ],
        "outputs": [],
        "config": [
            {
                "name": "port",
                "help": "The port; 0 picks a free one",
                "type": "int",
                "required": False,
                "default": 8480,
                "min": 0,
                "max": 65535,
            },
            {
                "name": "host",
                "help": "The address to listen on; `0.0.0.0` lets other devices in",
                "type": "str",
                "required": False,
                "default": "127.0.0.1",
            },
            {
                "name": "token",
                "help": "The password in the address: 16 characters or more. By default a new one at each start",
                "type": "str",
                "required": False,
            },
            {
                "name": "allow_host",
                "help": "Names by which clients may call this machine, with commas between",
                "type": "str",
                "required": False,
            },
        ],
    }
