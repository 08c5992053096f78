"""What both sides of the `cameras` row do alike: each reader logs when it had each frame as an array."""

import os
import time
from pathlib import Path
from typing import NamedTuple

READER_FPS, WIDTH, HEIGHT = 5, 640, 360


class Arrival(NamedTuple):
    at_ns: int
    timestamp_ns: int  # the frame's own, from any origin


def camera_numbers() -> range:
    return range(int(os.environ["BENCH_CAMERAS"]))


def footage_path() -> str:
    return os.environ["BENCH_FOOTAGE"]


def log_path(folder: Path, camera: int) -> Path:
    return folder / f"camera-{camera}.txt"


def read_log(path: Path) -> list[Arrival]:
    whole_lines = path.read_text().split("\n")[:-1] if path.exists() else []
    return [Arrival(*map(int, line.split())) for line in whole_lines]


class ArrivalLog:
    def __init__(self, camera: int) -> None:
        self.file = log_path(Path(os.environ["BENCH_LOGS"]), camera).open("a", buffering=1)

    def add(self, shape: tuple[int, ...], timestamp_ns: int) -> None:
        if shape != (HEIGHT, WIDTH, 3):
            raise RuntimeError(f"an array came with the shape {shape}")
        self.file.write(f"{time.monotonic_ns()} {timestamp_ns}\n")
