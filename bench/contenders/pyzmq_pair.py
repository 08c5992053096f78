"""pyzmq with msgpack: `python -m bench.contenders.pyzmq_pair sender|receiver`.

PUSH and PULL lose nothing. As the manuals advise, calls block, small messages are copied and one Packer is reused.
"""

import sys

import msgpack
import zmq

from bench.work import Receiving, Sending, current_job


def send(address: str) -> None:
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.bind(address)  # so that the first send waits for the receiver
        side, pack = Sending(), msgpack.Packer().pack
        is_paced = side.job.interval_ms > 0
        while not side.done:
            if is_paced:
                side.sleep_until_due()
            socket.send(pack(side.message()))
            side.sent()
        # A receiver whose queue is full when the socket closes loses what the kernel still holds for it.
        side.wait_for_receiver()


def receive(address: str) -> None:
    with zmq.Context() as context, context.socket(zmq.PULL) as socket:
        socket.connect(address)
        side, unpack = Receiving(), msgpack.unpackb
        while not side.done:
            message = unpack(socket.recv())
            side.received(message["i"], message["sent_ns"])


if __name__ == "__main__":
    {"sender": send, "receiver": receive}[sys.argv[1]](f"ipc://{current_job().folder}/socket")
