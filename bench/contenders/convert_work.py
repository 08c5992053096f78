"""What both sides of the `convert` rows do alike: one 1080p I420 image, the timing, and a check of the result."""

import json
import time
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy
from numpy.typing import NDArray

from bench.work import Report, current_job

WIDTH, HEIGHT = 1920, 1080
SHRINK = 3
SMALL_WIDTH, SMALL_HEIGHT = WIDTH // SHRINK, HEIGHT // SHRINK
BAR = (SMALL_WIDTH - SMALL_HEIGHT) // 2  # above and below, in the square letterbox
# In levels of 255, on average. Sampling where it should average would be off by several times as much.
TOLERANCE = 4

Array = NDArray[Any]


def planes() -> list[Array]:
    """Noise, with so little colour that BT.601, the only matrix that OpenCV has for I420, and BT.709 agree."""
    random = numpy.random.default_rng(0)
    luma = random.integers(16, 236, (HEIGHT, WIDTH), numpy.uint8)
    return [luma, *random.integers(127, 130, (2, HEIGHT // 2, WIDTH // 2), numpy.uint8)]


def expected(task: str) -> Array:
    gray = (planes()[0] - 16.0) * 255 / 219
    if task != "rgb":
        gray = gray.reshape(SMALL_HEIGHT, SHRINK, SMALL_WIDTH, SHRINK).mean((1, 3))
    if task == "letterbox":
        return numpy.stack([numpy.pad(gray / 255, ((BAR, BAR), (0, 0)))] * 3).astype(numpy.float32)
    return numpy.dstack([gray.round()] * 3).astype(numpy.uint8)


def check(task: str, array: Array) -> None:
    wanted = expected(task)
    if (array.shape, array.dtype) != (wanted.shape, wanted.dtype) or not array.flags.c_contiguous:
        raise RuntimeError(f"{task} gave {array.shape} of {array.dtype}, with the strides {array.strides}")
    error = numpy.abs(array.astype(float) - wanted).mean() * (255 if task == "letterbox" else 1)
    if error > TOLERANCE:
        raise RuntimeError(f"{task} is off by {error:.1f} levels")


def measure(task: str, convert: Callable[[], Array]) -> None:
    """Each call gives a new array. The one process is both sender and receiver, so it leaves both reports."""
    job, times_ns = current_job(), []
    check(task, convert())
    for _ in range(job.warm_up):
        convert()
    start_cpu = time.process_time()
    for _ in range(job.count - job.warm_up):
        start_ns = time.monotonic_ns()
        convert()
        times_ns.append(time.monotonic_ns() - start_ns)
    report = Report(len(times_ns), sum(times_ns) / 1e9, time.process_time() - start_cpu, times_ns)
    for role in "sender", "receiver":
        Path(job.folder, f"{role}.json").write_text(json.dumps(asdict(report)))
