"""Audio blocks, Opus packets, and the windows that an input may ask for."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any, Literal

    from numpy.typing import NDArray

_DTYPES = {"f32": "<f4", "i16": "<i2"}
_SAMPLE_BYTES = {"f32": 4, "i16": 2}
_MOST_WINDOW_BYTES = 16_000_000
_PACKET_KEYS = (
    "bitstream",
    "codec",
    "is_sync_point",
    "group_index",
    "sequence_index",
    "sample_rate",
    "channels",
    "sample_count",
    "pre_skip",
)


def _require(bag: Mapping[str, Any], keys: tuple[str, ...], what: str) -> None:
    if missing := [key for key in keys if key not in bag]:
        raise ValueError(
            f"this bag is not {what}: it has no {', '.join(missing)}. Its keys: {', '.join(bag) or 'none'}"
        )


def _whole(what: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{what} must be a whole number, not {type(value).__name__}")
    if not least <= value <= most:
        raise ValueError(f"{what} must be from {least} to {most}, not {value}")
    return int(value)


def _dtype(name: Any) -> str:
    if not isinstance(name, str) or name not in _DTYPES:
        raise ValueError(f"there is no dtype {name!r}. The choices: {', '.join(_DTYPES)}")
    return name


class AudioBlock:
    """Audio, as `ctx.inputs.read(port, into=AudioBlock)` gives it. To send one, write its `to_bag()`."""

    __slots__ = ("first_sample_timestamp_ns", "sample_rate", "samples")

    def __init__(self, samples: NDArray[Any], sample_rate: int, first_sample_timestamp_ns: int | None = None) -> None:
        """`samples` is (sample_count, channels), or flat for mono: int16, or floats from -1 to 1."""
        import numpy

        samples = numpy.asarray(samples)
        if samples.ndim not in (1, 2) or not (samples.dtype.kind == "f" or samples.dtype.name == "int16"):
            given = f"{samples.dtype} of shape {samples.shape}"
            raise ValueError(f"samples must be floats or int16 of shape (sample_count, channels), not {given}")
        samples = samples.astype(_DTYPES["f32" if samples.dtype.kind == "f" else "i16"], copy=False)
        self.samples: NDArray[Any] = samples[:, None] if samples.ndim == 1 else samples
        self.sample_rate = _whole("sample_rate", sample_rate, 1000, 768000)
        self.first_sample_timestamp_ns = first_sample_timestamp_ns
        _whole("the number of channels, which is the second axis of samples,", self.channels, 1, 64)

    @property
    def sample_count(self) -> int:
        return len(self.samples)

    @property
    def channels(self) -> int:
        return int(self.samples.shape[1])

    @property
    def dtype(self) -> Literal["f32", "i16"]:
        return "f32" if self.samples.dtype.kind == "f" else "i16"

    @classmethod
    def from_bag(cls, bag: Mapping[str, Any]) -> AudioBlock:
        """Its `samples` is a read-only view of the bag's. Ignores extra keys."""
        import numpy

        _require(bag, ("samples", "sample_rate", "channels", "sample_count", "dtype"), "sound")
        name, shape, samples = _dtype(bag["dtype"]), (bag["sample_count"], bag["channels"]), bag["samples"]
        if isinstance(samples, numpy.ndarray) and samples.dtype != _DTYPES[name]:
            raise ValueError(f"this bag's samples are {samples.dtype}, but its dtype is {name}")
        data = samples.tobytes() if isinstance(samples, numpy.ndarray) else samples
        if len(data) != shape[0] * shape[1] * _SAMPLE_BYTES[name]:
            stated = f"{shape[0]} samples of {name} in {shape[1]} channels"
            raise ValueError(f"this bag's samples have {len(data)} bytes, which is not {stated}")
        array = numpy.frombuffer(data, _DTYPES[name]).reshape(shape)
        return cls(array, bag["sample_rate"], bag.get("first_sample_timestamp_ns"))

    def to_bag(self) -> dict[str, Any]:
        """A new audio bag."""
        keys = "sample_rate", "channels", "sample_count", "dtype", "first_sample_timestamp_ns"
        facts = {key: value for key in keys if (value := getattr(self, key)) is not None}
        return {"samples": self.samples.astype(_DTYPES[self.dtype], copy=False).tobytes()} | facts

    def __repr__(self) -> str:
        return f"<AudioBlock {self.sample_count}x{self.channels} {self.dtype} at {self.sample_rate} Hz>"


class EncodedAudioPacket:
    """One AAC or Opus packet: `ctx.inputs.read(port, into=EncodedAudioPacket)`."""

    bitstream: bytes
    codec: str
    is_sync_point: bool
    group_index: int
    sequence_index: int  # counts the encoder's bags, from 0
    sample_rate: int
    channels: int
    sample_count: int  # that it decodes to, per channel
    pre_skip: int  # the samples at the start of packet 0 that are only the codec's lead-in
    timestamp_ns: int | None  # of the first sample that it decodes to

    @classmethod
    def from_bag(cls, bag: Mapping[str, Any]) -> EncodedAudioPacket:
        """Ignores extra keys."""
        _require(bag, _PACKET_KEYS, "encoded sound")
        packet = cls()
        vars(packet).update({key: bag.get(key) for key in (*_PACKET_KEYS, "timestamp_ns")})
        return packet

    def to_bag(self) -> dict[str, Any]:
        """A new bag, to write."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def __repr__(self) -> str:
        return f"<EncodedAudioPacket {self.codec} #{self.sequence_index}, {len(self.bitstream)} bytes>"


class AudioWindowContract:
    """For `@node.input(audio_window=...)`: the input gives blocks of just `window_size` samples, in this format.

    Each starts `hop` samples after the one before, by default where that one ended. With no `channels`, they have the
    sender's.
    """

    __slots__ = ("channels", "dtype", "hop", "sample_rate", "window_size")

    def __init__(
        self,
        *,
        sample_rate: int,
        dtype: Literal["f32", "i16"],
        window_size: int,
        hop: int | None = None,
        channels: int | None = None,
    ) -> None:
        self.sample_rate = _whole("sample_rate", sample_rate, 1000, 768000)
        self.dtype = _dtype(dtype)
        self.channels = None if channels is None else _whole("channels", channels, 1, 64)
        most = _MOST_WINDOW_BYTES // _SAMPLE_BYTES[dtype] // (self.channels or 1)
        self.window_size = _whole("window_size", window_size, 1, most)
        self.hop = None if hop is None else _whole("hop", hop, 1, 2**31 - 1)

    def __repr__(self) -> str:
        return f"AudioWindowContract({', '.join(f'{key}={getattr(self, key)!r}' for key in self.__slots__)})"
