"""Sets each version of tatolab_tuned.py in turn, by the command or the library. Prints the times to its first bag."""

import json
import subprocess
import sys
import time
from pathlib import Path

import tatolab
from bench.work import current_job

# Not a whole number of the source's ticks, so that a change comes at any moment between two.
PAUSE_S = 0.0503


def main(way: str) -> None:
    job, times = current_job(), []
    with tatolab.connect() as runtime:
        for version in range(1, job.count + 1):
            start = time.monotonic_ns()
            if way == "command":
                command = ["tatolab", "set", "tuned", f"source.version={version}"]
                subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            else:
                runtime.set("tuned", {"source.version": version})
            time.sleep(PAUSE_S)
            while not (arrival := Path(job.folder, f"arrived-{version}")).exists():
                time.sleep(PAUSE_S)
            times.append(int(arrival.read_text()) - start)
    print(json.dumps(times))


if __name__ == "__main__":
    main(sys.argv[1])
