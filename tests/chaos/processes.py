"""This program's descendants: finding them, signalling them and no one else, and what they hold."""

import contextlib
import ctypes
import os
import signal
from collections import Counter
from pathlib import Path

from tests.support.desk import open_files

PR_SET_PDEATHSIG, PR_SET_CHILD_SUBREAPER = 1, 36
# In the frame pool, the table and each slot take this much room.
SLOT_SIZE = 256 << 20

prctl = ctypes.CDLL(None).prctl


def adopt_orphans():
    """So whatever is left behind stays a descendant, and can be found."""
    assert prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def die_with_parent():
    prctl(PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def state_and_parent(pid):
    try:
        state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
    except (OSError, ValueError):
        return "X", 0
    return state.decode(), int(parent)


def is_descendant(pid):
    while pid and (pid := state_and_parent(pid)[1]) != os.getpid():
        continue
    return pid == os.getpid()


def descendants():
    """Each one's state and parent, by its ID."""
    everyone = {int(name): state_and_parent(name) for name in os.listdir("/proc") if name.isdigit()}
    found, parents = {}, {os.getpid()}
    while children := {pid: about for pid, about in everyone.items() if about[1] in parents and pid not in found}:
        found |= children
        parents = set(children)
    return found


def command_of(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ").strip()
    return ""


class Handle:
    """One descendant, for good. It is opened first and checked after, so a reused ID can never be hit."""

    def __init__(self, pid):
        self.fd = None
        with contextlib.suppress(ProcessLookupError):
            self.fd = os.pidfd_open(pid)
        if self.fd is not None and not (is_descendant(pid) and state_and_parent(pid)[0] not in "ZX"):
            self.close()

    def send(self, number):
        """False when the process has gone."""
        with contextlib.suppress(ProcessLookupError):
            if self.fd is not None:
                signal.pidfd_send_signal(self.fd, number)
                return True
        return False

    def close(self):
        if self.fd is not None:
            os.close(self.fd)
        self.fd = None


def send(pid, number):
    with contextlib.closing(Handle(pid)) as handle:
        return handle.send(number)


def descriptors(pid):
    """How many there are of each kind."""

    def kind(target):
        if target.startswith(("/memfd:", "anon_inode:")):
            return target.split()[0]
        return "file" if target.startswith("/") else target.partition(":")[0]

    return Counter(map(kind, open_files(pid).values()))


def private_bytes(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(("RssAnon:", "VmSwap:")))


def shared_bytes(pid):
    """The memory behind its memfds, by their name."""
    sizes = Counter()
    for path, target in open_files(pid).items():
        with contextlib.suppress(FileNotFoundError):
            if target.startswith("/memfd:"):
                sizes[target.split()[0].removeprefix("/memfd:")] += 512 * path.stat().st_blocks
    return sizes


def slots_with_memory(runtime_pid):
    """How many of the frame pool's slots have pages behind them."""
    pool = next(path for path, target in open_files(runtime_pid).items() if "tatolab-frames" in target)
    count = slot = 0
    with pool.open("rb", buffering=0) as file, contextlib.suppress(OSError):  # ENXIO past the last page
        while slot := os.lseek(file.fileno(), (slot + 1) * SLOT_SIZE, os.SEEK_DATA) // SLOT_SIZE:
            count += 1
    return count


def uses_dev_shm(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return any("/dev/shm/" in text for text in [Path(f"/proc/{pid}/maps").read_text(), *open_files(pid).values()])
    return False
