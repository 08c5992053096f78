import argparse
import sys

from tools.platforms.root import ARCHITECTURES, OWN_CPU
from tools.private_runtime import Failure
from tools.wheel.build import build


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x wheel", description="Builds a wheel that carries its libraries.")
    parser.add_argument("--cpu", choices=ARCHITECTURES, default=OWN_CPU, help="the CPU that it is for")
    parser.add_argument("--keep", action="store_true", help="keep the root that it is built in")
    options = parser.parse_args()
    try:
        wheel = build(options.cpu, keep=options.keep)
    except Failure as failure:
        sys.exit(str(failure))
    print(f"Wrote {wheel.stat().st_size / 1e6:.1f} MB. To install it:\n  pip install {wheel}")


main()
