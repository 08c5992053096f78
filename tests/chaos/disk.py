"""Disks in memory that can be filled. They are mounted in a namespace, so no one sees them and none can be left."""

import contextlib
import ctypes
import errno
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

from .machine import require

CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_REMOUNT, MS_REC, MS_PRIVATE, MNT_DETACH = 32, 1 << 14, 1 << 18, 2
MIB = 1 << 20

libc = ctypes.CDLL(None, use_errno=True)


def check(result, what):
    require(result == 0, f"cannot {what}: {os.strerror(ctypes.get_errno())}")


def enter_namespace():
    """Before any thread is started. The user stays who they are."""
    user, group = os.geteuid(), os.getegid()
    check(libc.unshare(CLONE_NEWNS | (CLONE_NEWUSER if user else 0)), "make a namespace for the disks")
    if user:
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            Path("/proc/self", name).write_text(text)
    check(libc.mount(None, b"/", None, ctypes.c_ulong(MS_REC | MS_PRIVATE), None), "keep mounts private")


def mount(folder, size=1024 * MIB, flags=0):
    options = f"size={size},mode=700".encode()
    check(libc.mount(b"tmpfs", bytes(folder), b"tmpfs", ctypes.c_ulong(flags), options), f"mount {folder}")


@contextlib.contextmanager
def mounted(folder):
    folder.mkdir(parents=True, exist_ok=True)
    mount(folder)
    try:
        yield folder
    finally:
        libc.umount2(bytes(folder), MNT_DETACH)


@contextlib.contextmanager
def fillable_disks(machine):
    """One for the kept streams' files, and one for clips and recordings."""
    with (
        mounted(machine.folder / "state/tatolab/kept") as kept,
        mounted(machine.records / "media") as media,
    ):
        yield SimpleNamespace(kept=kept, media=media)


@contextlib.contextmanager
def full(folder):
    """It shrinks first, so that little has to be written."""
    mount(folder, shutil.disk_usage(folder).used + 2 * MIB, MS_REMOUNT)
    with (folder / "ballast").open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(MIB))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    yield
    (folder / "ballast").unlink()
    mount(folder, flags=MS_REMOUNT)
