"""What a process and all its descendants have used."""

import contextlib
import os
import re
from pathlib import Path

from bench.work import cpu_seconds_of
from tools.private_runtime import PrivateRuntime

# Places in /proc/PID/stat, counted from after the command's name.
PARENT, REAPED_USER_TICKS, REAPED_SYSTEM_TICKS = 1, 13, 14


def runtime_pid(runtime: PrivateRuntime) -> int:
    return int(runtime.ask("tatolab streams --json")["runtime"]["pid"])


def stat(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()


def with_descendants(*roots: int) -> list[int]:
    parents = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError):  # it ended meanwhile
            parents[pid] = int(stat(pid)[PARENT])
    family = list(roots)
    for member in family:
        family.extend(pid for pid, parent in parents.items() if parent == member)
    return family


def cpu_seconds(pids: list[int]) -> float:
    """Of all their threads, and of the children that they have reaped."""
    ticks = sum(int(fields[REAPED_USER_TICKS]) + int(fields[REAPED_SYSTEM_TICKS]) for fields in map(stat, pids))
    return sum(map(cpu_seconds_of, pids)) + ticks / os.sysconf("SC_CLK_TCK")


def proportional_mib(pids: list[int]) -> float:
    """A page that several of them share counts once."""
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in pids)
    return sum(map(int, re.findall(r"^Pss:\s*(\d+)", rollups, re.MULTILINE))) / 1024
