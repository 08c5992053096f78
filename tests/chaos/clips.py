"""Mp4Sink's files. Each that it announces must be there, and it must go on writing where it can be found."""

import contextlib
import json
import os
import subprocess
import time
import wave
from pathlib import Path

from tests.support.desk import open_files

from .machine import require
from .project.cargo import noise

# A clip's end lies past the moment at which its last sample was made, by less than this.
LONGEST_SAMPLE_NS = 200_000_000


class Clips:
    def __init__(self, machine):
        self.machine = machine
        self.folder = machine.records / "media/clips"
        self.announced = machine.records / "clips"
        self.announced.touch()
        self.judged = 0
        self.deletions = []  # when each was done, and the paths that it took
        with wave.open(str(machine.records / "sound.wav"), "wb") as file:
            file.setparams((1, 2, 48000, 0, "NONE", ""))
            file.writeframes(noise(1, 192_000))

    def delete(self, with_folder):
        self.newly_announced()
        paths = list(self.folder.glob("*.mp4"))
        for path in paths:
            path.unlink(missing_ok=True)
        self.deletions.append((time.monotonic_ns(), set(paths)))
        if with_folder and paths:
            with contextlib.suppress(OSError):  # the sink has made the next file already
                self.folder.rmdir()
        return bool(paths)

    def newly_announced(self):
        """Those that should be there, and are."""
        lines = self.announced.read_text().split("\n")[self.judged : -1]
        self.judged += len(lines)
        kept = []
        for clip in map(json.loads, lines):
            path = Path(clip["path"])
            # It may have been deleted once it was complete, and its name may be another's by now.
            if any(path in paths and when > clip["end_ns"] - LONGEST_SAMPLE_NS for when, paths in self.deletions):
                continue
            require(path.exists(), f"the sink announced a clip that is not there: {clip}")
            kept.append(path)
        return kept

    def check(self):
        for path in self.newly_announced()[-1:]:  # playing them all would take longer than the faults
            command = ["ffprobe", "-v", "error", "-show_entries", "packet=size", "-of", "csv", path]
            done = subprocess.run(command, env=os.environ | {"LD_PRELOAD": ""}, capture_output=True, text=True)
            require(done.stdout and not done.stderr and not done.returncode, f"{path} does not play: {done.stderr}")
            self.machine.checked["clips played"] += 1

    def wait_writing(self):
        def trouble():
            self.machine.look()
            pid = self.machine.nodes()["cinema/sink"]["components"]["pid"]
            paths = [path for path in (open_files(pid).values() if pid else ()) if path.endswith(".mp4")]
            return not any(map(os.path.exists, paths)) and "the sink writes to no file that is there"

        self.machine.wait_until_none(trouble)
