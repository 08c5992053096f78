"""Pure Python that keeps a core busy for some milliseconds. As a program it does only that, and prints its rate."""

import time

from bench.work import current_job


def crunch(value: int) -> int:
    for _ in range(100_000):
        value = (value * 31 + 7) % 1_000_003
    return value


def main() -> None:
    job = current_job()
    for index in range(job.warm_up):
        crunch(index)
    start = time.perf_counter()
    for index in range(job.warm_up, job.count):
        crunch(index)
    rate = (job.count - job.warm_up) / (time.perf_counter() - start)
    print(f"{rate}\n", end="")  # in one write, as two of these share a file


if __name__ == "__main__":
    main()
