"""Recordings that are made with no runtime."""

import struct
import subprocess
import sys

import msgpack
import numpy

from support.desk import BUILD, REPOSITORY

sys.path.insert(0, str(BUILD / "python"))
from tatolab import _native
from tatolab._recording import image, layout, writer

SAMPLES = REPOSITORY / "tests/samples"
OUT, OTHER = "robot/lidar/scan", "porch/camera/video"
WALL_OFFSET = 10**18
# A child's ru_maxrss starts from its parent's size, so the one that is measured needs a small parent.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def frame(surface_id, pixels, format="rgba"):
    height, width = (1, pixels.nbytes) if format == "bytes" else pixels.shape[:2]
    return writer.Frame(image.Image(surface_id, width, height, pixels.tobytes(), format), 0)


def shared(surface_id, offset, count, dtype="<f4"):
    """A shared array as the manual says that it is packed."""
    preface = struct.pack("<II?I", offset, count * numpy.dtype(dtype).itemsize, False, 0)
    array = bytes([len(dtype)]) + dtype.encode() + struct.pack("<BQ", 1, count)
    return msgpack.ExtType(2, bytes([len(surface_id)]) + surface_id.encode() + preface + array)


def write(path, items):
    """Each item is a chunk, stamped with its place: a bag of OUT, a count of its drops, or (address, bag, frames)."""
    with open(path, "wb") as file:
        outputs = [layout.Output(*address.split("/")) for address in (OUT, OTHER)]
        out = writer.Writer(file, outputs, started_ns=0, wall_offset_ns=WALL_OFFSET)
        for stamp, item in enumerate(items):
            if isinstance(item, int):
                out.add_drops(OUT, item, stamp)
            else:
                address, bag, frames = item if isinstance(item, tuple) else (OUT, item, [])
                out.add_bag(address, bag if isinstance(bag, bytes) else _native.pack(bag), stamp, stamp, frames)
            out.flush()
        out.finish()
    return path


def chunk_starts(data):
    at, starts = 8, []
    while data[at] != 0x0F:
        starts += [at] * (data[at] == 0x06)
        at += 9 + int.from_bytes(data[at + 1 : at + 9], "little")
    return starts


def cut_in_chunk(path, number):
    data = path.read_bytes()
    path.write_bytes(data[: chunk_starts(data)[number] + 20])


def damage_chunk(path, number):
    data = bytearray(path.read_bytes())
    data[chunk_starts(data)[number] + 9 + 24] ^= 0xFF
    path.write_bytes(data)


def long_video(path, count):
    """Each bag has a frame of 1 MiB, 64 KiB of text, and a key of its own."""
    pixels = numpy.zeros((512, 512, 4), "u1")
    bags = ({"surface_id": f"1#{n}", f"key{n}": "a" * 65536} for n in range(count))
    return write(path, ((OUT, bag, [frame(bag["surface_id"], pixels)]) for bag in bags))


def peak_mib(command, env):
    # AddressSanitizer holds freed memory back.
    env = env | {"ASAN_OPTIONS": env.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=1"}
    done = subprocess.run([sys.executable, "-c", MEASURE, *map(str, command)], env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return int(done.stdout) / 1024
