"""`./x chaos`: does harm to running streams at random, and checks that nothing else goes wrong.

The faults come in rounds, and after each every link has to flow again and account for its bags. A new runtime would
hide what the old one leaked, so the runtime is ended only in the first half, and one runtime has to last through the
second. The seed fixes the random choices; where they land also depends on timing.
"""

import argparse
import random
import time

from . import disk, leaks
from .clips import Clips
from .havoc import Havoc
from .machine import KEPT, print_counts, require, running_machine
from .network import Network

FAULTS_A_ROUND = 25
ROUNDS_BETWEEN_SEARCHES = 5
# With less than this checked for each fault, a run shows nothing.
LEAST_PER_FAULT = {
    "bags read": 50,
    "bags in a row, lossless": 20,
    "frames read": 10,
    "bags tapped": 1,
    "PNG files": 0.05,
    "link counts in graph answers": 5,
    "links audited": 0.2,
    "links audited between machines": 0.01,
    "bags recorded": 0.5,
    "links audited through replicas": 0.005,
    "configs in use, as shown": 0.2,
    "bags read by scripts": 1,
    "frames and arrays read by scripts": 0.5,
}


def play(havoc, until, descriptors):
    while havoc.done.total() < until:
        for _ in range(ROUNDS_BETWEEN_SEARCHES):
            if havoc.done.total() < until:
                havoc.play_round(min(havoc.done.total() + FAULTS_A_ROUND, until))
        havoc.onlookers.wait_for_all()
        havoc.recorder.finish()
        leaks.check_while_flowing(havoc.machine, descriptors, havoc.network.pids)
        print(f"{havoc.done.total()} faults")


def main():
    parser = argparse.ArgumentParser(prog="./x chaos", description=__doc__.split("\n")[0].partition(": ")[2])
    parser.add_argument("--seed", type=int, default=random.randrange(1_000_000), help="random by default")
    parser.add_argument("--faults", type=int, default=2000, help="2000 by default")
    options = parser.parse_args()
    if options.faults < 2 * FAULTS_A_ROUND:
        parser.error(f"--faults takes {2 * FAULTS_A_ROUND} or more")
    print(f"seed {options.seed}")
    start = time.monotonic()

    disk.enter_namespace()
    with running_machine() as machine, disk.fillable_disks(machine) as disks:
        network, clips = Network(machine), Clips(machine)
        when_empty = leaks.steady_descriptors(machine)
        machine.start_devs()
        for stream in KEPT:
            machine.keep(stream)
        havoc = Havoc(machine, network, clips, disks, options.seed)
        havoc.recover()
        when_flowing = leaks.steady_descriptors(machine)
        print(f"{len(machine.graphs)} streams, {len(machine.nodes())} nodes, {len(machine.links())} links")

        play(havoc, options.faults // 2, when_flowing)
        havoc.begin_second_half()
        play(havoc, options.faults, when_flowing)

        network.close()
        leaks.check_after_the_end(machine, when_empty)
        network.far.check_logs()
        machine.check_complaints()
        machine.check_logs()
        machine.count_what_nodes_checked()
        print_counts("Faults", +havoc.done)
        print_counts("Checked", machine.checked)
        for name, least in LEAST_PER_FAULT.items():
            require(machine.checked[name] >= least * options.faults, f"too few {name} for the run to mean anything")
    print(f"\nSurvived {havoc.done.total()} faults in {time.monotonic() - start:.0f} s, with seed {options.seed}.")


if __name__ == "__main__":
    main()
