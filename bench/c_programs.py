"""Builds the contenders in bench/contenders/c/, each when it is first needed."""

import functools
import json
import shlex
from pathlib import Path

from bench.work import Job, Report
from tools.private_runtime import REPOSITORY, Failure, PrivateRuntime

PROGRAMS = REPOSITORY / "build/bench"
PACKING = "packing.c $(pkg-config --libs msgpack-c || pkg-config --libs msgpack)"
# What each is made of, beside its own file and work.c.
PARTS = {
    "nodes": "$(tatolab c-flags)",
    "floor": "pair.c",
    "zeromq": f"pair.c {PACKING} -lzmq",
    "iceoryx": "pair.c -isystem $(echo /usr/include/iceoryx/v*) -liceoryx_binding_c",
    "libnats": f"pair.c {PACKING} -lnats",
    "shmsink": "$(pkg-config --cflags --libs gstreamer-1.0)",
}


@functools.cache
def build(runtime: PrivateRuntime, name: str) -> str:
    PROGRAMS.mkdir(parents=True, exist_ok=True)
    compiler = f"cc -std=gnu11 -D_GNU_SOURCE -O2 -Wall -Wextra -o ../../../build/bench/{name}"
    # The words are read twice, since `tatolab c-flags` escapes the spaces in its paths.
    runtime.shell(f'cd bench/contenders/c && eval "{compiler} {name}.c work.c {PARTS[name]} -ljansson"')
    return str(PROGRAMS / name)


def write_script(path: Path, words: list[str]) -> None:
    path.write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    path.chmod(0o755)


def read_report(job: Job, role: str) -> Report:
    try:
        return Report(**json.loads(Path(job.folder, f"{role}.json").read_text()))
    except FileNotFoundError:
        raise Failure(f"{role} did not see every message") from None
