"""Bags and frames whose every byte follows from their number. The nodes and the onlookers check them alike."""

import mmap
import os
import random
import zlib
from pathlib import Path

NOISE = random.Random(0).randbytes(1 << 20)
FRAME_SIZES = [(64, 48), (33, 7), (2, 1), (64, 48), (160, 120), (321, 241)]


def noise(number, size):
    start = number * 104729 % (len(NOISE) - size)
    return NOISE[start : start + size]


def data_of(number):
    """Mostly small, and now and then large enough to make a ring grow."""
    limit = 600_000 if number % 499 == 0 else 30_000 if number % 13 == 0 else 300
    return noise(number, number * 7919 % limit)


def size_of(number):
    return FRAME_SIZES[number % len(FRAME_SIZES)]


def pixels_of(number):
    """The first two pixels hold the number, so a picture can be checked without its bag."""
    width, height = size_of(number)
    return number.to_bytes(8, "little") + noise(number, 4 * width * height - 8)


def array_of(number):
    return noise(number, 1 + number * 7919 % 50_000)


def array_is_whole(bag):
    return "array" not in bag or bag["array"].tobytes() == array_of(bag["number"])


def doubts(records, source):
    """The turns in whose `write` it was killed."""
    file = Path(records, f"{source}.doubts")
    return set(map(int, file.read_text().split())) if file.exists() else set()


def checksum(bag):
    """A frame that travels to another machine gets a new ID there."""
    keys = "number", "turn", "life", "travels" if bag.get("travels") else "surface_id"
    return zlib.crc32(repr([bag.get(key) for key in keys]).encode())


def is_whole(bag):
    return bag["checksum"] == checksum(bag) and bag["data"] == data_of(bag["number"])


class Tally:
    """Counters in a file, so that they outlive a node that is killed."""

    LAST, BAGS, FRAMES, LOSSLESS, STEP, KILLED_READING, TICKET, PADDED_SIZE = range(8)
    # What STEP holds.
    IDLE, READING, WRITING, WORKING = range(4)

    @staticmethod
    def open(path):
        with open(path, "a+b") as file:
            os.ftruncate(file.fileno(), 64)
            return memoryview(mmap.mmap(file.fileno(), 64)).cast("Q")
