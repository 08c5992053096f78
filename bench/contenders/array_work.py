"""What every contender in the `array` row does alike.

The sender fills an array in its transport's own memory, and then stamps it. The clock stops when the receiver has a
numpy array and has read the stamp. Getting the memory and filling it show only in the CPU.
"""

import time

import numpy
from numpy.typing import NDArray

from bench.work import Receiving

DTYPE = numpy.int64
LARGE_BYTES, SMALL_BYTES = 10_000_000, 1000
ARRAYS_IN_FLIGHT = 8


def fill(array: NDArray[DTYPE], index: int) -> None:
    array.fill(index)
    array[1] = time.monotonic_ns()


def check(side: Receiving, array: NDArray[DTYPE], size: int = LARGE_BYTES) -> None:
    index = array.item(0)
    side.received(index, array.item(1))
    if array.nbytes != size or array.item(-1) != index:
        raise RuntimeError(f"array {index} did not arrive whole")
