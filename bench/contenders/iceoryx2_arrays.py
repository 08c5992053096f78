"""iceoryx2 with no copy: `python -m bench.contenders.iceoryx2_arrays sender|receiver`.

The sender fills a loaned slice through numpy, and the receiver, woken by an event, views the same memory.
"""

import ctypes
import sys
from typing import Any

import numpy
from numpy.typing import NDArray

from bench.contenders.array_work import ARRAYS_IN_FLIGHT, DTYPE, LARGE_BYTES, check, fill
from bench.contenders.iceoryx2_pair import announce_subscriber, await_subscriber, open_services
from bench.work import Receiving, Sending

Payload = ctypes.c_uint8 * LARGE_BYTES


def view(sample: Any) -> NDArray[DTYPE]:
    """Cheaper than payload(), which builds one more Python object around the same address."""
    return numpy.frombuffer(memoryview(Payload.from_address(sample.payload_ptr)), DTYPE)


def send(data: Any, events: Any) -> None:
    publisher = data.publisher_builder().initial_max_slice_len(LARGE_BYTES).create()
    notifier = events.notifier_builder().create()
    await_subscriber()
    side = Sending()
    while not side.done:
        side.sleep_until_due()
        sample = publisher.loan_slice_uninit(LARGE_BYTES)
        fill(view(sample), side.index)
        sample.assume_init().send()
        notifier.notify()
        side.sent()
    side.wait_for_receiver()


def receive(data: Any, events: Any) -> None:
    subscriber, listener = data.subscriber_builder().create(), events.listener_builder().create()
    announce_subscriber()
    side = Receiving()
    while not side.done:
        listener.blocking_wait()
        while (sample := subscriber.receive()) is not None:
            check(side, view(sample))
            sample.delete()


if __name__ == "__main__":
    {"sender": send, "receiver": receive}[sys.argv[1]](*open_services(ARRAYS_IN_FLIGHT))
