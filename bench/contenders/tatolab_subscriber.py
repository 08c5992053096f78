"""An ordinary program that subscribes to the stream `subscribed` of tatolab_pair.py."""

import time
from pathlib import Path

import tatolab
from bench.work import QUEUE, Receiving


def main() -> None:
    side = Receiving()
    with tatolab.connect() as runtime:
        while True:
            try:
                messages = runtime.subscribe("subscribed/sender/out", capacity=QUEUE)
                break
            except LookupError:  # the stream is still loading
                time.sleep(0.05)
        Path(side.job.folder, "subscribed").touch()
        for message in messages:
            side.received(message["i"], message["sent_ns"])


if __name__ == "__main__":
    main()
