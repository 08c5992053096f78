"""Whether anything is left that should have gone."""

import signal

from tests.support.desk import is_asleep
from tests.support.machines import bridge_under

from . import processes
from .machine import pids_of, require

# While all flows, the senders' frames are in queues, with readers or kept for taps. That comes to fewer than this.
MOST_SLOTS = 100
# The frames in the queue of a link whose writer's stream ends are kept for 60 s, and swept 2 s after that.
KEPT_SECONDS = 62


def check_processes(machine, others):
    """There are the runtime, each `dev`, each node, a child for each Parent and what `others` gives, and no more."""

    def trouble():
        machine.look()
        nodes = machine.nodes().values()
        known = {machine.runtime.pid, *(dev.pid for dev in machine.devs.values()), *others()}
        known |= {pid for node in nodes for pid in pids_of(node)}
        parents = {node["components"]["pid"] for node in nodes if node["type"].endswith(":Parent")}
        strays = [
            pid for pid in machine.living() if {pid} - known and processes.state_and_parent(pid)[1] not in parents
        ]
        return strays and f"processes are left: { {pid: processes.command_of(pid) for pid in strays} }"

    machine.wait_until_none(trouble)


def check_descriptors(machine, expected):
    def trouble():
        found = processes.descriptors(machine.runtime.pid)
        return found != expected and f"the runtime's descriptors are {dict(found)}, and were {dict(expected)}"

    machine.wait_until_none(trouble)


def check_slots(machine, most):
    def trouble():
        count = processes.slots_with_memory(machine.runtime.pid)
        return count > most and f"the frame pool has memory for {count} frames, and should have for {most} at most"

    machine.wait_until_none(trouble, KEPT_SECONDS + 10)


def steady_descriptors(machine):
    """The runtime's, once they have stopped changing."""
    samples = []

    def trouble():
        if not is_asleep(machine.runtime.pid):  # it may yet have to close a command's connection, or open a log
            return "the runtime never rests"
        samples.append(processes.descriptors(machine.runtime.pid))
        return samples[-4:] != [samples[-1]] * 4 and "the runtime's descriptors still change"

    machine.wait_until_none(trouble)
    return samples[-1]


def check_while_flowing(machine, descriptors, others):
    """With no onlooker or recorder about."""
    check_processes(machine, others)
    check_descriptors(machine, descriptors)
    for pid in machine.living():
        require(not processes.uses_dev_shm(pid), f"{processes.command_of(pid)} uses /dev/shm")
    machine.checked["searches for leaks"] += 1


def check_after_the_end(machine, descriptors):
    """Ends the streams and then the runtime. `descriptors` are those of a joined runtime that never had a stream."""
    check_slots(machine, MOST_SLOTS)
    for dev in machine.devs.values():
        dev.terminate()
    for stream in machine.kept:
        machine.call("rm", stream)
    machine.wait_until_none(lambda: any(dev.poll() is None for dev in machine.devs.values()) and "`dev` has not ended")
    machine.devs.clear()
    check_while_flowing(machine, descriptors, lambda: [bridge_under(machine.runtime.pid)])
    check_slots(machine, 0)

    machine.runtime.send_signal(signal.SIGTERM)
    machine.wait_until_none(lambda: machine.living() and "the runtime has not ended")
    require(machine.runtime.returncode == 0, f"the runtime ended with status {machine.runtime.returncode}")
