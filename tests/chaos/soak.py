"""`./x soak`: leaves streams running while it looks inside them, and checks that memory and descriptors stay flat."""

import argparse
import os
import random
import statistics
import time
from collections import defaultdict

from . import processes
from .clips import Clips
from .ledger import Ledger
from .machine import KEPT, print_counts, require, running_machine
from .network import Network
from .onlookers import Onlookers
from .recorder import Recorder

# The runtime keeps a sample's frames for a minute, and their slots stay for a few seconds more.
FRAMES_STAY = 70
# The runtime's history takes memory until it has its ten minutes.
WARM_UP = 600 + 20
# A fifth has to span the recorder's saw-tooth: zstd makes its workspace anew about twice a minute.
LEAST_MINUTES = 5
KIB = 1024
# The largest bag with the largest frame.
LARGEST_PARCEL = 910_000
MUST_HAPPEN = ("bags read", "bags in a row, lossless", "frames read", "bags tapped", "PNG files", "exceptions")
MUST_HAPPEN += ("log records", "clips played", "bags recorded", "links audited between machines")
# How far a figure may rise, as a share of itself plus an amount. Queues come and go in shared memory, and a ring
# doubles the first time that a reader falls far behind.
ALLOWANCES = {"private": (0, 256 * KIB), "shared": (0.25, 64 * KIB), "descriptors": (0, 0)}
# Once it has freed a large block, glibc keeps megabytes of free heap resident. That amount wanders, and a leak can fill
# it unseen. With these it gives back what is freed, so that resident memory is memory in use.
TUNABLES = "glibc.malloc.mmap_threshold=4096:glibc.malloc.top_pad=0:glibc.malloc.tcache_count=0"
PROMPT_MALLOC = {"GLIBC_TUNABLES": f"{TUNABLES}:glibc.malloc.trim_threshold=4096"}
# The runtime builds each answer to `graph` of small blocks, whose pages go back only if no other block lies above them.
# So its heap is left at its peak, which every answer reaches and any leak raises.
PEAK_MALLOC = {"GLIBC_TUNABLES": f"{TUNABLES}:glibc.malloc.trim_threshold={1 << 30}"}


def watched_processes(machine, network, recorder):
    pids = {"runtime": machine.runtime.pid} | {f"dev {stream}": dev.pid for stream, dev in machine.devs.items()}
    pids |= {address: node["components"]["pid"] for address, node in machine.nodes().items()}
    for address, node in machine.nodes().items():
        pids |= {f"{address} {i}": each["pid"] for i, each in enumerate(node["components"].get("replicas", []), 1)}
    return pids | network.processes() | {"record": recorder.child.pid, "recorder": recorder.node_pid()}


def measure(pids):
    figures = {(name, "shared"): size for name, size in processes.shared_bytes(pids["runtime"]).items()}
    for name, pid in pids.items():
        figures[name, "private"] = processes.private_bytes(pid)
        figures[name, "descriptors"] = len(processes.open_files(pid))
    return figures


def first_and_last(samples):
    """The medians of the first and the last fifth."""
    count = max(len(samples) // 5, 1)
    return statistics.median_low(samples[:count]), statistics.median_low(samples[-count:])


def is_flat(kind, samples):
    share, amount = ALLOWANCES[kind]
    first, last = first_and_last(samples)
    return last <= first * (1 + share) + amount


def may_sample_frames(second, length):
    """How many frames are kept depends on how fast the taps ran. So none is kept in the fifths that are compared."""
    return second < -FRAMES_STAY or length / 5 < second < length * 4 / 5 - FRAMES_STAY


def print_table(history):
    headings = {"private": "private KiB", "shared": "shared KiB", "descriptors": "descriptors"}
    print(f"\n{'':<20}" + "".join(f"{heading:>20}" for heading in headings.values()))
    print(f"{'':<20}" + f"{'first':>10}{'last':>10}" * len(headings))
    for name in dict.fromkeys(name for name, _ in history):
        cells = []
        for kind in headings:
            pair = first_and_last(history[name, kind]) if (name, kind) in history else None
            unit = 1 if kind == "descriptors" else KIB
            cells += [f"{figure // unit:>10,}" for figure in pair] if pair else [" " * 20]
        print(f"{name:<20}{''.join(cells)}".rstrip())


def look_inside(machine, onlookers):
    """One of each, as a user would."""
    onlookers.start_sample()
    onlookers.start_follower()
    onlookers.start_exchange()
    machine.call("logs", "--stream", "cellar", "-n", 5)
    machine.call("streams")
    machine.wait_flowing()
    onlookers.wait_for_all()


def main():
    parser = argparse.ArgumentParser(prog="./x soak", description=__doc__.partition(": ")[2])
    parser.add_argument("--minutes", type=float, default=15, help=f"after a warm-up of {WARM_UP} s; 15 by default")
    minutes = parser.parse_args().minutes
    if not minutes >= LEAST_MINUTES:
        parser.error(f"--minutes takes {LEAST_MINUTES} or more")

    os.environ.update(PEAK_MALLOC)
    with running_machine() as machine:
        for env in os.environ, machine.env:
            env.update(PROMPT_MALLOC)
        network, clips, recorder = Network(machine), Clips(machine), Recorder(machine)
        ledger = Ledger(machine, network.far)
        machine.start_devs()
        for stream in (*KEPT, "cellar"):
            machine.keep(stream)
        machine.wait_flowing()
        network.far.wait_flowing()
        # Buffers grow to the largest bag yet, which a slow reader might not meet until long after the warm-up.
        for _ in range(3):
            ledger.audit(padded_size=LARGEST_PARCEL)
        recorder.start()
        machine.wait_until_none(lambda: not recorder.is_recording() and "the recorder has not begun")
        pids = watched_processes(machine, network, recorder)
        print(f"{len(machine.graphs)} streams, {len(machine.nodes())} nodes: {WARM_UP} s to warm up, {minutes:g} min")

        onlookers = Onlookers(machine, random.Random(0))
        history = defaultdict(list)
        warm = time.monotonic() + WARM_UP
        while (second := time.monotonic() - warm) < 60 * minutes:
            onlookers.may_sample_frames = may_sample_frames(second, 60 * minutes)
            look_inside(machine, onlookers)
            network.far.wait_flowing()
            clips.check()
            time.sleep(0.5)
            require(watched_processes(machine, network, recorder) == pids, "a process was restarted")
            if time.monotonic() > warm:
                # A figure for each second, so that a fifth is one of time however the machine's load changes.
                seconds = int(time.monotonic() - warm) + 1
                for key, figure in measure(pids).items():
                    history[key] += [figure] * (seconds - len(history[key]))
                machine.checked["samples"] += 1

        recorder.finish()
        ledger.audit()
        machine.check_logs()
        network.far.check_logs()
        machine.count_what_nodes_checked()
        metrics = machine.nodes()["cellar/grumbler"]["components"]["metrics"]
        machine.checked.update(exceptions=metrics["process_errors"])
        print_table(history)
        print_counts("Checked", machine.checked)
        is_enough = all(machine.checked[name] for name in MUST_HAPPEN) and machine.checked["samples"] >= 25
        require(is_enough, "too little happened to tell")
        risen = [f"{name} ({kind})" for (name, kind), samples in history.items() if not is_flat(kind, samples)]
        require(not risen, f"these did not stay flat: {', '.join(risen)}")
    print(f"\nMemory and descriptors stayed flat for {minutes:g} min.")


if __name__ == "__main__":
    main()
