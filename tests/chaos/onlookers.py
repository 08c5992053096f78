"""`tap` and `exchange` commands. All that one has printed is checked once it ends, however it ends."""

import base64
import itertools
import json
import shutil
import signal

import msgpack
from PIL import Image

from .machine import require
from .project import cargo

BAG_CHANNELS = ("plant/steady/out", "plant/bursts/out", "plant/belt/out", "porch/bell/out")
FRAME_CHANNELS = ("studio/painter/out", "studio/courier/out", "garden/sketcher/out")
HEADER_SIZE = 76


def whole_lines(file):
    return file.read_text().split("\n")[:-1]


def require_rising(numbers, child):
    require(all(a < b for a, b in itertools.pairwise(numbers)), f"{child.out} is out of order: {numbers}")


class Onlookers:
    def __init__(self, machine, random):
        self.machine = machine
        self.random = random
        self.checks = {}
        # The runtime keeps the frames of a sample for a minute.
        self.may_sample_frames = True

    def start(self, check, *args):
        # LeakSanitizer reports a signal that comes while it works as an error.
        options = f"{self.machine.env.get('ASAN_OPTIONS', '')}:detect_leaks=0"
        child = self.machine.start(*args, ASAN_OPTIONS=options)
        child.runtime = self.machine.runtime
        self.checks[child] = check
        return child

    def start_one(self):
        kind = self.random.choice([self.start_sample, self.start_follower, self.start_exchange])
        kind()

    def start_sample(self):
        channel = self.random.choice(BAG_CHANNELS + FRAME_CHANNELS * self.may_sample_frames)
        self.start(self.check_sample, "tap", channel, "--count", 30, "--window", 0.3)

    def start_follower(self):
        self.start(self.check_follower, "tap", self.random.choice(BAG_CHANNELS + FRAME_CHANNELS), "-f", "--count", 100)

    def start_exchange(self):
        self.exchange(None, "--channel", self.random.choice(FRAME_CHANNELS), "--count", 8, "--every", 5)

    def exchange(self, number, *args):
        folder = self.machine.folder / f"frames-{next(self.machine.serials)}"
        child = self.start(self.check_pictures, "exchange", *args, "--out", folder)
        child.folder, child.number = folder, number

    def check_sample(self, child):
        if child.returncode:
            return
        bags = []
        for entry in json.loads(child.out.read_text())["bags"]:
            packed = bytes.fromhex(entry["hex_preview"])
            bags.append(msgpack.unpackb(packed[HEADER_SIZE:]))
            require(len(packed) == entry["byte_len"] and cargo.is_whole(bags[-1]), f"{child.out} has wrong bytes")
        require_rising([bag["turn"] for bag in bags], child)
        self.machine.checked["bags tapped"] += len(bags)
        if bags and "surface_id" in bags[0] and child.runtime is self.machine.runtime:
            self.exchange(bags[0]["number"], bags[0]["surface_id"])

    def check_follower(self, child):
        bags = [json.loads(line)["bag"] for line in whole_lines(child.out)]
        for bag in bags:
            data = cargo.data_of(bag["number"])
            shown = {"$bytes": len(data), "base64": base64.b64encode(data[:256]).decode()}
            require(bag["checksum"] == cargo.checksum(bag) and bag["data"] == shown, f"{child.out} has wrong bytes")
        require_rising([bag["turn"] for bag in bags], child)
        self.machine.checked["bags tapped"] += len(bags)

    def check_pictures(self, child):
        numbers = []
        for path in whole_lines(child.out):
            with Image.open(path) as image:
                pixels = image.tobytes()
                numbers.append(int.from_bytes(pixels[:8], "little"))
                is_exact = image.size == cargo.size_of(numbers[-1]) and pixels == cargo.pixels_of(numbers[-1])
            require(is_exact, f"{path} has wrong pixels")
        require_rising(numbers, child)
        # An ID means something else to the next runtime.
        if child.number and child.runtime is self.machine.runtime:
            require(numbers in ([], [child.number]), f"{child.args} gave frame {numbers}, not {child.number}")
        self.machine.checked["PNG files"] += len(numbers)
        shutil.rmtree(child.folder, ignore_errors=True)

    def collect(self):
        for child in [child for child in self.checks if child.poll() is not None]:
            # It is refused, with status 1, while its stream or the runtime is away.
            is_refused = child.returncode == 1 and "error: " in child.err.read_text()
            require(is_refused or child.returncode in (0, -signal.SIGKILL), f"{child.args}: status {child.returncode}")
            self.checks.pop(child)(child)
            child.out.unlink()
            child.err.unlink()

    def wait_for_all(self):
        def trouble():
            self.collect()
            return self.checks and f"a command is stuck: {next(iter(self.checks)).args}"

        self.machine.wait_until_none(trouble)
