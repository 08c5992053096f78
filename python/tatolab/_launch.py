"""`tatolab-python`: finds the project's Python and hands over to `_boot.py`. The runtime runs it for every load."""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def link_package(project: str) -> None:
    """Links the package into .streamlib/sdk/, where editors and child processes can find it."""
    folder = os.path.join(project, ".streamlib", "sdk")
    os.makedirs(folder, exist_ok=True)
    ignore = os.path.join(project, ".streamlib", ".gitignore")
    if not os.path.lexists(ignore):
        with open(ignore, "w") as file:
            file.write("*\n")

    link = os.path.join(folder, "tatolab")
    if os.path.islink(link) and os.readlink(link) == PACKAGE:
        return
    temp = f"{link}.{os.getpid()}"
    os.symlink(PACKAGE, temp)
    try:
        os.replace(temp, link)
    except OSError:
        os.unlink(temp)
        raise


def link_sdk(project: str) -> int:
    try:
        os.stat(project)  # a mistyped folder is not to be made
        link_package(project)
    except OSError as error:
        print(f"{error.filename2 or error.filename!r}: {error.strerror}", file=sys.stderr)
        return 1
    return 0


def exec_program(program: str, words: list[str]) -> str:
    """Returns only if that program was left out of this install, with the advice."""
    path = os.path.join(PACKAGE, "libexec", program)
    try:
        os.execv(path, [program, *words])
    except OSError as error:
        from . import _parts

        return _parts.why_left_out(_parts.part_of(program)) or f"cannot run {path}: {error.strerror}"


def ask_program(topic: str, program: str) -> int:
    """Prints a program's answer for `tatolab devices` or `tatolab nodes`, or why it has none."""
    import json
    import signal
    import subprocess

    from . import _parts

    part = _parts.part_of(program)
    if not (why := _parts.why_left_out(part)):
        command = [os.path.join(PACKAGE, "libexec", program), f"--{topic}"]
        # The alarm outlives the exec, and ends a driver that hangs.
        done = subprocess.run(command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.alarm(30), check=False)
        if done.returncode != _parts.NO_LIBRARY:
            sys.stderr.buffer.write(done.stderr)
            sys.stderr.flush()
            if done.returncode < 0:
                os.kill(os.getpid(), signal.SIGALRM if done.returncode == -signal.SIGALRM else signal.SIGKILL)
            return done.returncode
        why = _parts.explain_no_library(part, os.fsdecode(done.stderr).strip())

    from .stream import _builtins

    classes = [getattr(_builtins, name) for name in _builtins.__all__]
    json.dump({"unavailable": why, "classes": [c._description for c in classes if c._program == program]}, sys.stdout)
    return 0


def load(named_python: str | None) -> int:
    from . import _interpreter

    project = os.getcwd()
    try:  # noqa: SIM105 (contextlib is slow to import)
        link_package(project)
    except OSError:
        pass  # the stream does not need the link, so a project may be read-only

    python, reason = _interpreter.choose(project, named_python)
    try:
        os.execv(python, [python, "-u", _interpreter.BOOT, "load", sys.executable, reason])
    except OSError as error:
        from ._load import channel

        advice = "Give `run` another --python" if named_python else "Make the venv again, or remove it"
        channel.answer({"error": f"cannot run {python}, {reason}: {error.strerror}. {advice}"})
        return 1


def c_flags(wanted: list[str]) -> str:
    """Escaped as pkg-config does it, for make and `eval`. -Wl would split a path at its commas."""
    library = os.path.join(PACKAGE, "lib")
    flags = {
        "cflags": [f"-I{os.path.join(PACKAGE, 'include')}"],
        "libs": [f"-L{library}", "-Xlinker", "-rpath", "-Xlinker", library, "-ltatolab"],
    }
    escapes = {ord(special): f"\\{special}" for special in " \t!\"#$&'()*;<>?[\\]^`{|}"}
    return " ".join(flag.translate(escapes) for part in wanted or flags for flag in flags[part])


def main() -> int:
    if sys.argv[1:2] == ["c-flags"]:
        sys.stdout.buffer.write(os.fsencode(c_flags(sys.argv[2:]) + "\n"))
        return 0
    if len(sys.argv) == 3 and sys.argv[1] == "link-sdk":
        return link_sdk(sys.argv[2])
    if len(sys.argv) == 3 and sys.argv[1] in ("devices", "describe"):
        return ask_program(sys.argv[1], sys.argv[2])
    if sys.argv[1:2] in (["ui"], ["bridge"]):
        why = exec_program(f"tatolab-{sys.argv[1]}", sys.argv[2:])
        if sys.argv[2:] == ["--survey"]:
            import json

            print(json.dumps({"error": why}))
            return 0
        print(f"error: {why}", file=sys.stderr)
        return 1
    if sys.argv[1:] == ["recorder"]:
        from ._host import process

        process.main("", "tatolab._recording.recorder:Recorder")
    if len(sys.argv) == 5 and sys.argv[1] == "export":
        from ._recording import exporter

        return exporter.main(*sys.argv[2:])
    if sys.argv[1:2] == ["load"]:
        return load(sys.argv[2] if sys.argv[2:] else None)
    print(
        "tatolab-python is run by the runtime. To start a stream, use `tatolab run`.\n"
        "To run a script that imports tatolab, use `PYTHONPATH=.streamlib/sdk python script.py` in the project folder.",
        file=sys.stderr,
    )
    return 2
