"""What a node's hooks are given."""

from __future__ import annotations

import _thread
from time import monotonic_ns

from .. import _native
from ._formats import FORMATS, check_size, choose
from ._frame import VideoFrame
from ._shared_array import new_array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping, Sequence
    from typing import Any

    from numpy.typing import DTypeLike, NDArray

    from .._host.tasks import Task, Tasks
    from ._formats import Format

_making_tasks = _thread.allocate_lock()


class Gpu:
    """What `ctx.gpu` is. It stands for the node's Vulkan device, which the first `GlslPixelEffect` opens."""

    __slots__ = ()


class Context:
    """A running node's ports, frames and identity. Any thread may use it, but not the child of a fork."""

    __slots__ = ("_tasks", "config", "inputs", "node_id", "outputs", "runtime_id")

    gpu = gpu_full_access = gpu_limited_access = Gpu()

    def __init__(self, config: dict[str, Any], node_id: str, runtime_id: str) -> None:
        self.inputs = _native.Inputs()
        self.outputs = _native.Outputs()
        self.config = config
        self.node_id = node_id
        self.runtime_id = runtime_id
        self._tasks: Tasks | None = None

    @property
    def time(self) -> int:
        """Now, in nanoseconds on the monotonic clock."""
        return monotonic_ns()

    def new_frame(
        self, width: int, height: int, timestamp_ns: int | None = None, *, format: Format = "rgba"
    ) -> VideoFrame:
        """A frame of zeros, writable through `cpu(format)` until it is first sent.

        With no timestamp it takes that of the last bag read in this call, or else now.
        """
        choose("format", format, FORMATS)
        check_size("a frame", width, height)
        return VideoFrame._make(format, width, height, timestamp_ns)

    def frame_from(
        self,
        array: Any,
        format: Format | None = None,
        timestamp_ns: int | None = None,
        *,
        yuv_info: Mapping[str, str] | None = None,
    ) -> VideoFrame:
        """A frame with a copy of those pixels. Their shape and dtype choose the format, unless it is given.

        OpenCV's images need `"bgr"`. For "nv12" and "i420", give the planes as `cpu` does, and their `yuv_info`.
        """
        return VideoFrame._from_image(array, format, timestamp_ns, yuv_info)

    def copy_frame(self, frame: VideoFrame, *, format: Format = "rgba") -> VideoFrame:
        """A frame with the same picture, timestamp and colour, writable through `cpu(format)` until it is sent."""
        choose("format", format, FORMATS)
        return VideoFrame._copy(frame, format)

    def new_array(self, shape: int | Sequence[int], dtype: DTypeLike) -> NDArray[Any]:
        """An array of zeros in shared memory, up to 256 MiB, writable until it is first sent.

        In a bag it crosses with no copy, as does a slice of it that has no gaps. It arrives read-only.
        """
        return new_array(shape, dtype)

    def spawn(self, work: Awaitable[object] | Callable[[], object]) -> Task:
        """Runs a coroutine on the node's event loop, or a function in a thread, and returns its future.

        It keeps the timestamp and the frames of the call that spawned it. An exception in it is logged and counted,
        and the node finishes only once it has.
        """
        return self._task_runner().spawn(work)

    def _task_runner(self) -> Tasks:
        from .._host.tasks import Tasks

        with _making_tasks:
            self._tasks = self._tasks or Tasks(self.outputs)
        return self._tasks

    def _serve_last_windows(self, process: Callable[[Context], object]) -> None:
        """Before `stop`. A resampler's filter holds the last audio window until the audio ends."""

    def finish(self) -> None:
        """Ends the node once the current hook returns. `stop` and `teardown` still run."""
        self.outputs._finish()


RuntimeContextFullAccess = Context
RuntimeContextLimitedAccess = Context
