"""iceoryx2 with msgpack: `python -m bench.contenders.iceoryx2_pair sender|receiver [polling]`.

Its way to sleep is an event service beside the data: the sender notifies, and the receiver waits and then drains.
With `polling` there is no event, and the receiver never sleeps. With safe overflow off, a full queue holds the
sender back.
"""

import ctypes
import sys
import time
from pathlib import Path
from typing import Any

import iceoryx2 as iox2
import msgpack

from bench.work import QUEUE, Receiving, Sending, current_job

LARGEST_MESSAGE = 128


def announce_subscriber() -> None:
    Path(current_job().folder, "subscribed").touch()


def await_subscriber() -> None:
    while not Path(current_job().folder, "subscribed").exists():
        time.sleep(0.01)


def send(data: Any, events: Any, polls: bool) -> None:
    publisher = data.publisher_builder().initial_max_slice_len(LARGEST_MESSAGE).create()
    notifier = events.notifier_builder().create()
    await_subscriber()
    side, pack = Sending(), msgpack.Packer().pack
    is_paced = side.job.interval_ms > 0
    while not side.done:
        if is_paced:
            side.sleep_until_due()
        packed = pack(side.message())
        sample = publisher.loan_slice_uninit(len(packed))
        ctypes.memmove(sample.payload_ptr, packed, len(packed))
        sample.assume_init().send()
        if not polls:
            notifier.notify()
        side.sent()
    side.wait_for_receiver()


def receive(data: Any, events: Any, polls: bool) -> None:
    subscriber, listener = data.subscriber_builder().create(), events.listener_builder().create()
    announce_subscriber()
    side, unpack, patience = Receiving(), msgpack.unpackb, iox2.Duration.from_millis(10)
    while not side.done:
        if not polls:
            # At full speed, a receiver that only ever blocked has been seen to hang.
            listener.blocking_wait() if side.is_paced else listener.timed_wait(patience)
        while (sample := subscriber.receive()) is not None:
            # Cheaper than payload(), which builds a Python object around the same two values.
            message = unpack(ctypes.string_at(sample.payload_ptr, sample.header.number_of_elements))
            side.received(message["i"], message["sent_ns"])
            sample.delete()


def open_services(queue: int) -> tuple[Any, Any]:
    """The one for data, and the one for events."""
    folder = Path(current_job().folder)
    config = iox2.config.default()
    config.global_cfg.root_path = iox2.Path.new(str(folder))
    config.global_cfg.prefix = iox2.FileName.new(f"{folder.name}_")
    node = iox2.NodeBuilder.new().config(config).create(iox2.ServiceType.Ipc)
    name = iox2.ServiceName.new("messages")
    data = node.service_builder(name).publish_subscribe(iox2.Slice[ctypes.c_uint8])
    data = data.enable_safe_overflow(False).max_subscribers(1).subscriber_max_buffer_size(queue).open_or_create()
    return data, node.service_builder(name).event().open_or_create()


if __name__ == "__main__":
    {"sender": send, "receiver": receive}[sys.argv[1]](*open_services(QUEUE), polls="polling" in sys.argv)
