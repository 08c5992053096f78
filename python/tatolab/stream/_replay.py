"""The built-in that replays a recording."""

from typing import Required, TypedDict

from ._bundled_node import BundledNode


class ReplaySourceConfig(TypedDict, total=False):
    """The config of `ReplaySource`."""

    path: Required[str]
    realtime: bool
    speed: float
    loop: bool
    channels: list[str] | None


class ReplaySource(BundledNode):
    """Sends the bags and frames of a file that `tatolab record` wrote, and finishes at its end.

    Outputs:
        The recorded ports, each by its own name, or as `node.port` where two have the same.

    Config:
        path: The recording.
        realtime: True by default. With False it runs as fast as the stream can, and every link downstream is lossless.
        speed: 1 by default. With 2 it takes half the time.
        loop: False by default. With True it starts again at the end.
        channels: A list such as `["camera/video"]`, to replay only those.
    """

    _implementation = "tatolab._recording.replayer:Replayer"
