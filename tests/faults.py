"""`./x faults`: fails every allocation, descriptor and write of a load, a reload and a store, one at a time."""

import argparse
import tempfile
import time
from pathlib import Path

from tests.support.desk import Desk
from tests.support.faults import KINDS, TRIALS


def main():
    parser = argparse.ArgumentParser(prog="./x faults", description="Fails each step of a request in the runtime.")
    parser.add_argument("--request", action="append", choices=list(TRIALS), help="all by default")
    parser.add_argument("--kind", action="append", choices=KINDS, help="all by default")
    parser.add_argument("--stride", type=int, default=1, help="fail only every Nth step")
    options = parser.parse_args()
    if options.stride < 1:
        parser.error("--stride takes 1 or more")
    for request in options.request or TRIALS:
        for kind in options.kind or KINDS:
            start = time.monotonic()
            with tempfile.TemporaryDirectory() as folder:
                desk = Desk(Path(folder).resolve())
                try:
                    results = TRIALS[request](desk).sweep(kind, options.stride)
                finally:
                    desk.close()
            refused = sum(count for (_, is_refused), count in results.items() if is_refused)
            seconds = time.monotonic() - start
            print(f"{request:<7}{kind:<11}{results.total():>6} failed {refused:>6} refused {seconds:>5.0f} s  ok")


if __name__ == "__main__":
    main()
