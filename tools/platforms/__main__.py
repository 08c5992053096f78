import argparse
import subprocess
import sys
import time
from pathlib import Path

from tools.platforms.checks import CHECKS, Options
from tools.private_runtime import REPOSITORY, Failure


def make_video() -> Path:
    """H.264, in which a box rests for 2 s and then crosses the picture."""
    path = REPOSITORY / "build/garden.mp4"
    path.parent.mkdir(exist_ok=True)
    scene = "color=darkgreen:640x360:r=15:d=8[lawn];color=white:120x200[box];[lawn][box]overlay"
    source = f"{scene}=x='max(0,t-2)*90':y=100:shortest=1"
    subprocess.run(["ffmpeg", "-v", "error", "-y", "-f", "lavfi", "-i", source, "-c:v", "libx264", path], check=True)
    return path


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="./x platforms",
        description="Runs Tatolab in bare Debian systems, which it makes under build/roots/. It needs root or sudo.",
        epilog="names:\n" + "\n".join(f"  {name:<16}{about}" for name, (about, _) in CHECKS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="all of them by default, which takes hours")
    parser.add_argument("--video", type=Path, help="a video with motion in it, in place of a drawn one")
    parser.add_argument("--keep", action="store_true", help="keep each root, and say how to enter it")
    parser.add_argument("--caller", type=Path, default=Path.cwd(), help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := [name for name in args.names if name not in CHECKS]:
        parser.error(f"there is no platform {unknown[0]}. The names: {', '.join(CHECKS)}")
    if args.video and not (args.caller / args.video).is_file():
        parser.error(f"there is no file {args.video}")
    options = Options(args.caller / args.video if args.video else make_video(), args.keep)

    rows, failed = [], 0
    for name in args.names or CHECKS:
        about, check = CHECKS[name]
        print(f"== {name}: {about}")
        start, verdict = time.monotonic(), "ok"
        try:
            check(options)
        except Failure as failure:
            print(failure)
            verdict = "FAILED"
            failed += 1
        rows.append(f"{name:<16}{time.monotonic() - start:>5.0f} s  {verdict}")
    print("", *rows, f"{len(rows) - failed} passed, {failed} failed", sep="\n")
    return 1 if failed else 0


sys.exit(main())
