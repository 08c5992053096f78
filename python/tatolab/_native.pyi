from collections.abc import Callable, Mapping
from typing import Any, Self, TypeAlias, TypeVar, final, overload

from numpy.typing import DTypeLike, NDArray

_T = TypeVar("_T")
# The members of `struct tl_tensor`.
_Tensor: TypeAlias = tuple[str, int, int, int, bool, bool]

class Frame:
    @property
    def surface_id(self) -> str: ...
    @property
    def width(self) -> int: ...
    @property
    def height(self) -> int: ...
    @property
    def timestamp_ns(self) -> int: ...
    @property
    def color_info(self) -> dict[str, Any] | None: ...
    @classmethod
    def from_bag(cls, bag: Mapping[str, Any], /) -> Self:
        """The frame that a video bag names. Other keys are ignored."""

    def to_bag(self) -> dict[str, Any]:
        """A new video bag that names this frame."""

    def __buffer__(self, flags: int, /) -> memoryview: ...
    @property
    def format(self) -> str: ...
    @property
    def _yuv(self) -> tuple[int, int, int] | None:
        """The matrix, whether the range is full, and whether the chroma is centred."""

    @property
    def _nbytes(self) -> int: ...
    @classmethod
    def _make(
        cls,
        format: str,
        width: int,
        height: int,
        timestamp_ns: int | None,
        data: object = None,
        yuv: tuple[int, ...] | None = None,
        data_format: str = ...,
        /,
    ) -> Self:
        """Zeros, or the buffer `data`, converted if it has another format. An array's memory has the format "bytes"."""

    @classmethod
    def _copy(cls, frame: Frame, format: str, /) -> Self: ...
    def _bytes(self, format: str, /) -> memoryview: ...
    def _array(self, format: str, shape: tuple[int, ...], dtype: DTypeLike, offset: int, /) -> NDArray[Any]: ...
    def _fill_tensor(self, tensor: _Tensor, array: NDArray[Any], /) -> None: ...
    def _placement(self, tensor: _Tensor, /) -> tuple[tuple[int, int, int, int], tuple[int, int, int, int]]:
        """See tl_tensor_placement."""

@final
class Effect:
    def __new__(cls, glsl: str, dials: tuple[tuple[str, int], ...], /) -> Self:
        """Each dial is a name and a `tl_dial_type`."""

    def apply(self, source: Frame, values: bytes, /) -> Frame:
        """`values` is a `tl_dial_value` for each dial."""

@final
class Inputs:
    @overload
    def read(self, port: str, *, into: None = None) -> dict[str, Any] | None:
        """The next bag, or None."""

    @overload
    def read(self, port: str, *, into: type[_T]) -> _T | None: ...
    @overload
    def read_with_timestamp(self, port: str, *, into: None = None) -> tuple[dict[str, Any], int] | tuple[None, None]:
        """The next bag and its timestamp, or (None, None)."""

    @overload
    def read_with_timestamp(self, port: str, *, into: type[_T]) -> tuple[_T, int] | tuple[None, None]: ...
    @overload
    def read_from_inbound_link(self, port: str, *, into: None = None) -> tuple[dict[str, Any], str] | tuple[None, None]:
        """The next bag and its source's address, or (None, None)."""

    @overload
    def read_from_inbound_link(self, port: str, *, into: type[_T]) -> tuple[_T, str] | tuple[None, None]: ...
    @overload
    def read_all(self, port: str, *, into: None = None) -> list[dict[str, Any]]:
        """Every bag that is queued now."""

    @overload
    def read_all(self, port: str, *, into: type[_T]) -> list[_T]: ...
    def has_data(self, port: str) -> bool:
        """Whether a bag is queued."""

    def dropped(self, port: str) -> int:
        """How many bags the input's links have lost."""

    def finished(self, port: str) -> bool:
        """Whether all its sources have finished, and it has been read out."""

    def clear(self, port: str) -> int:
        """Drops the bags that are queued, and returns how many."""

    def inbound_link_names(self, port: str) -> list[str]:
        """The addresses of its links' sources."""

    def _queued(self, port: str, /) -> int: ...
    def _read_packed(self, port: str, /) -> tuple[bytes, str, int, bool] | None:
        """The next bag, its source, its timestamp, and whether its link dropped the one before."""

    def _read_arrivals(self, port: str, frame_type: type[_T], /) -> tuple[bytes, tuple[_T, ...]]:
        """A batch of bags as src/python/arrivals.c lays it out, and the frames of the last. No other names any."""

    def _sent_from(self, port: str, source: str, /) -> int: ...
    def _note_piece(self, port: str, timestamp_ns: int | None, has_more: bool, piece: bytes = ..., /) -> None:
        """See tl_input_note_piece."""

@final
class Outputs:
    def write(self, port: str, bag: Mapping[str, Any] | Frame, timestamp_ns: int | None = None) -> None:
        """Sends a bag or a frame. Any thread may call it."""

    def _write_packed(self, port: str, packed: bytes, timestamp_ns: int, /) -> None:
        """Sends a bag that is packed already. ValueError says why the bytes are not one."""

    def _report(self, json: str, /) -> None: ...
    def _begin_task(self, is_call: bool, /) -> int:
        """This and the next four are as in src/node/sdk.h."""

    def _end_task(self, task: int, message: bytes = ..., trace: bytes = ..., /) -> None: ...
    def _set_concurrency(self, concurrency: int, /) -> None: ...
    def _is_in_process(self) -> bool: ...
    def _kill_ns(self) -> int: ...
    def _finish(self) -> None: ...

@final
class Harness:
    """A node's context with no runtime. The ports, frames and effects that a thread makes go to its current one."""

    def __new__(
        cls,
        name: str,
        inputs: tuple[tuple[str, int, bool], ...],
        outputs: tuple[tuple[str, int, bool], ...],
        after_write: Callable[[Harness], None],
        /,
    ) -> Self:
        """Each port is a name, a capacity, and whether it is lossless. `after_write` must not keep the harness."""

    @staticmethod
    def make_current(harness: Harness | None, /) -> Harness | None:
        """Returns the one that was."""

    def feed(self, port: str, bag: Mapping[str, Any], timestamp_ns: int | None, /) -> bool:
        """False, with nothing written, when the input is lossless and full."""

    def drain(self, port: str, /) -> tuple[bytes, int] | None:
        """An output's next bag, and its timestamp."""

    def counts(self, port: str, /) -> tuple[int, int]:
        """An input's queued and dropped bags."""

    def finish_input(self, port: str, /) -> None: ...
    def is_due(self) -> bool: ...
    def is_ending(self) -> bool: ...
    def call(self, hook: Callable[[], object], is_process: bool, /) -> None: ...
    def take_records(self) -> list[tuple[int, bytes, dict[str, Any]]]:
        """Each is a level, a message and attributes."""

    def close_ports(self) -> None: ...

@final
class Guest:
    """A connection that has become an outside program's holder of frames, its subscription or its sender."""

    def __new__(cls, descriptor: int, sends: bool, frames: Guest | None, /) -> Self:
        """Takes the descriptor. `frames` holds the frames of its bags, and is None for that holder itself."""

    @staticmethod
    def connect() -> int: ...
    def close(self) -> None: ...
    def make_current(self) -> None:
        """Frames are made and opened through it from now on."""

    def read(self, into: Any, timeout_ns: int, /) -> Any:
        """The next bag, or None. Raises EOFError or ConnectionError when no more can come."""

    def begin_sleep(self) -> tuple[int, ...]:
        """The descriptors to wait for, if there is a need to. `end_sleep` must follow."""

    def end_sleep(self) -> None: ...
    def counts(self) -> tuple[int, int | None]:
        """The bags dropped, and the last one's timestamp."""

    def send(self, bag: Mapping[str, Any] | Frame, timestamp_ns: int | None, /) -> int:
        """A tl_send_result."""

def run_node(
    prepare: Callable[[str, str, str], tuple[object, ...]],
    describe: Callable[[BaseException], tuple[bytes, bytes] | None],
    /,
) -> int:
    """Runs the node loop, and returns the exit status. The process is ended 4 s later.

    `prepare(config text, node ID, runtime ID)` is the setup. It returns the context, then `start`, `process`, `stop`
    and `teardown`, and what answers `set`, each of which may be None. `describe` gives an exception's message and
    trace, or None to finish.
    """

def track_tasks(current_id: Callable[[], int], /) -> None: ...
def raise_postponed() -> None:
    """Raises what `read_all` has kept for later, if anything."""

def note_import(path: bytes, digest: str, /) -> None:
    """See tl_note_import."""

def rewrite_bag(packed: bytes, offset_ns: int, new_id: Callable[[str], str | None], /) -> bytes:
    """See tl_bag_rewrite."""

def call_at(time_ns: int, /) -> None:
    """See tl_call_at."""

def stream_began_ns() -> int:
    """See tl_stream_began_ns."""

def abort(message: bytes, trace: bytes, /) -> bool:
    """Puts the node in Error. False outside a node."""

def log(level: int, message: str, target: str, attrs: dict[str, object], /) -> bool:
    """False outside a node."""

def pack(bag: Mapping[str, Any], /) -> bytes: ...
def unpack(packed: bytes, /) -> dict[str, Any]: ...
def unpack_recorded(packed: bytes, elements: Callable[[str, int, int], bytes | memoryview], /) -> dict[str, Any]: ...
def fill_rgba(format: str, size: tuple[int, int], yuv: tuple[int, int, int], pixels: Any, out: Any, /) -> None: ...
def as_received(bag: Mapping[str, Any], /) -> dict[str, Any]:
    """A copy, by way of its packed form."""

def numpy() -> Any:
    """Imports it, or says how to install it."""

def hide_secrets(text: str, config_json: str, /) -> str: ...
def note_exception_place(place: bytes, /) -> None: ...
def note_breakpoint(place: str | None, fd: int, /) -> None: ...
def is_being_interrupted() -> bool:
    """Whether the node is to end, and its main thread is still in `start` or `process`."""

def memory_file() -> int:
    """The descriptor of a new, empty file that has no name."""

def cast_name(text: str, /) -> str: ...
def name_was(name: str, former: str, /) -> bool: ...
def to_wall_ns(monotonic_ns: int, /) -> int: ...
