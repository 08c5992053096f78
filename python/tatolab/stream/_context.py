"""What a node's hooks are given."""

from __future__ import annotations

from time import monotonic_ns

from .. import _native
from ._frame import VideoFrame

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class Gpu:
    """What `ctx.gpu` is. It stands for the node's Vulkan device, which the first `GlslPixelEffect` opens."""

    __slots__ = ()


class Context:
    """A running node's ports, frames and identity. Any thread may use it, but not the child of a fork."""

    __slots__ = ("config", "inputs", "node_id", "outputs", "runtime_id")

    gpu = gpu_full_access = gpu_limited_access = Gpu()

    def __init__(self, config: dict[str, Any], node_id: str, runtime_id: str) -> None:
        self.inputs = _native.Inputs()
        self.outputs = _native.Outputs()
        self.config = config
        self.node_id = node_id
        self.runtime_id = runtime_id

    @property
    def time(self) -> int:
        """Now, in nanoseconds on the monotonic clock."""
        return monotonic_ns()

    def new_frame(self, width: int, height: int, timestamp_ns: int | None = None) -> VideoFrame:
        """A frame of zeros, writable until it is first sent.

        With no timestamp it takes that of the last bag read in this call, or else now.
        """
        return VideoFrame._blank(width, height, timestamp_ns)

    def copy_frame(self, frame: VideoFrame) -> VideoFrame:
        """A frame with the same pixels, timestamp and colour, writable until it is first sent."""
        return VideoFrame._copy(frame)

    def finish(self) -> None:
        """Ends the node once the current hook returns. `stop` and `teardown` still run."""
        self.outputs._finish()


RuntimeContextFullAccess = Context
RuntimeContextLimitedAccess = Context
