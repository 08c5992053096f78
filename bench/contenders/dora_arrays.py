"""dora-rs with no copy: `python -m bench.contenders.dora_arrays drop_oldest`.

The sender fills the buffer that `send_output_raw` lends, and the receiver views the Arrow array's memory.
"""

import sys
from pathlib import Path

import numpy

from bench.contenders.array_work import DTYPE, LARGE_BYTES, check, fill
from bench.contenders.dora_pair import become_daemon
from bench.work import Receiving, Sending

# Its default pool of shared memory is smaller than one array, and what does not fit is copied through a socket.
POOL_MIB = 128


def require_shared(address: int) -> None:
    """dora falls back to copying when it cannot lock its pool, and that is not the form to compare with."""
    for line in Path("/proc/self/maps").read_text().splitlines():
        span, permissions = line.split()[:2]
        start, stop = (int(each, 16) for each in span.split("-"))
        if start <= address < stop and permissions.endswith("s"):
            return
    sys.exit(f"dora copied the array. To share it, dora needs root, or `ulimit -l` well above {POOL_MIB} MiB")


def send() -> None:
    from dora import Node

    node, side = Node(), Sending()
    while not side.done:
        side.sleep_until_due()
        with node.send_output_raw("out", LARGE_BYTES) as buffer:
            fill(numpy.frombuffer(buffer, DTYPE), side.index)
        side.sent()
    side.wait_for_receiver()


def receive() -> None:
    import pyarrow  # noqa: F401 - or dora imports it at the first message, and a backlog builds
    from dora import Node

    node, side = Node(), Receiving()
    try:
        for event in node:
            if event["type"] == "INPUT":
                check(side, numpy.frombuffer(event["value"].buffers()[1], DTYPE))
                if side.index == 1 or side.done:
                    require_shared(event["value"].buffers()[1].address)
            del event  # or its memory would be given back only after the next has come, on that one's clock
    finally:
        side.path.touch()  # even after a loss, or dora would wait for a sender that waits for this
    if not side.done:
        sys.exit(f"the input closed after {side.index} arrays")


if __name__ == "__main__":
    if role := {"sender": send, "receiver": receive}.get(sys.argv[1]):
        role()
    else:
        become_daemon("dora_arrays", sys.argv[1], {"DORA_NODE_SHM_POOL_SIZE": str(POOL_MIB << 20)})
