"""`./x demo`: runs the two examples, and looks inside them with each of the five commands."""

import argparse
import shlex
from pathlib import Path

from tools.private_runtime import BIN, REPOSITORY, Failure, PrivateRuntime, private_runtime

GRAPH = "tatolab graph --stream motion_watcher"
NODES = r"""jq -r '.nodes[] | "\(.name)  \(.components.state)"'"""
LINKS = "jq -c '.links[] | {to: .target.node} + (.metrics | {sent, received, dropped, queued})'"
TAP = "tatolab tap motion_watcher/detector/motion --count 3"
LOGS = "tatolab logs --stream motion_watcher"
SECONDS_FOR_MOTION = 8


def say(words: str) -> None:
    print(f"\n# {words}")


def show(runtime: PrivateRuntime, command: str) -> str:
    print(f"$ {command}")
    output = runtime.shell(command)
    print(output, end="")
    return output


def is_running(runtime: PrivateRuntime, stream: str) -> bool:
    for graph in runtime.ask("tatolab graph")["streams"]:
        if graph["stream"] != stream:
            continue
        for node in graph["nodes"]:
            if reason := node["components"].get("error_reason"):
                raise Failure(f"error: {node['name']} failed: {reason}")
        return all(link["metrics"]["received"] for link in graph["links"])
    return False


def command_line(verb: str, project: str, video: str) -> str:
    # Some cameras take their password in the path or the query, so a URL is shown by its scheme alone.
    shown = f"{video.partition('://')[0]}://..." if "://" in video else video
    variable = f"MOTION_VIDEO={shlex.quote(shown)} " if video else ""
    return f"{variable}tatolab {verb} --dir examples/{project}"


def start(runtime: PrivateRuntime, project: str, video: str = "") -> None:
    command = command_line("run", project, video)
    print(f"$ {command} &")
    runtime.start("run", "--dir", f"examples/{project}", MOTION_VIDEO=video)
    if not runtime.wait_until(lambda: is_running(runtime, project.replace("-", "_"))):
        raise Failure(f"error: nothing flows in {project}. Run it by hand to see its log: {command}")


def look_inside(runtime: PrivateRuntime, out: Path) -> str:
    """Returns the path of the picture."""
    saw_motion = runtime.wait_until(lambda: "motion started" in runtime.shell(LOGS), SECONDS_FOR_MOTION)
    say("What is running?")
    show(runtime, "tatolab streams")
    say("Is it healthy? Every bag on every link is accounted for.")
    show(runtime, f"{GRAPH} | {NODES}")
    show(runtime, f"{GRAPH} | {LINKS}")
    say("What does the detector send?")
    show(runtime, f"{TAP} --decode --window 5 | jq -c '.bags[].bag'")
    say("What did the nodes say?" + ("" if saw_motion else f" Nothing moved in the first {SECONDS_FOR_MOTION} s."))
    show(runtime, f"{LOGS} -n 6")
    say("What does the camera see?")
    return show(
        runtime, f"tatolab exchange --channel motion_watcher/camera/video --out {shlex.quote(str(out))}"
    ).strip()


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x demo", description="Runs the two examples and looks inside them.")
    parser.add_argument(
        "video", nargs="?", metavar="VIDEO", help="a video file or camera, in place of the test pattern"
    )
    parser.add_argument("--out", metavar="DIR", help="where to save the picture (default: build/frames)")
    parser.add_argument("--caller", type=Path, default=Path.cwd(), help=argparse.SUPPRESS)
    args = parser.parse_args()
    # The demo never opens a camera that it was not given.
    video = "pattern" if not args.video else args.video if "://" in args.video else str(args.caller / args.video)

    with private_runtime() as runtime:
        say("Start two streams. One watches for motion, and the other reads its reports.")
        start(runtime, "motion-watcher", video)
        start(runtime, "motion-log")
        picture = look_inside(runtime, args.caller / args.out if args.out else Path("build/frames"))

    print(f"\nBoth streams have been stopped. The frame is saved as\n  {REPOSITORY / picture}")
    print("\nTo go on by hand, with a reload whenever you save a file:")
    print(f'  export PATH={shlex.quote(str(BIN))}:"$PATH"')
    print(f"  cd {shlex.quote(str(REPOSITORY))}")
    print(f"  {command_line('dev', 'motion-watcher', video)}")
    print("Then try the commands above in another terminal, or start a project with `tatolab new DIR`.")


if __name__ == "__main__":
    main()
