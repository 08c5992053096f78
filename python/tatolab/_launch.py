"""`tatolab-python`: finds the project's Python and hands over to `_boot.py`. The runtime runs it for every load."""

import os
import sys

PACKAGE = os.path.dirname(os.path.abspath(__file__))


def lend_package(project: str) -> None:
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
    draft = f"{link}.{os.getpid()}"
    os.symlink(PACKAGE, draft)
    try:
        os.replace(draft, link)
    except OSError:
        os.unlink(draft)
        raise


def link_sdk(project: str) -> int:
    try:
        os.stat(project)  # a mistyped folder is not to be made
        lend_package(project)
    except OSError as error:
        print(f"{error.filename2 or error.filename!r}: {error.strerror}", file=sys.stderr)
        return 1
    return 0


def ask_program(topic: str, program: str) -> None:
    """Becomes one of the package's programs, for `tatolab devices` and `tatolab nodes`."""
    import signal

    signal.alarm(30)  # it outlives the exec, and ends a driver that hangs
    os.execv(os.path.join(PACKAGE, "libexec", program), [program, f"--{topic}"])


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
        ask_program(sys.argv[1], sys.argv[2])
    if sys.argv[1:2] in (["ui"], ["bridge"]):
        program = f"tatolab-{sys.argv[1]}"
        os.execv(os.path.join(PACKAGE, "libexec", program), [program, *sys.argv[2:]])
    if sys.argv[1:] == ["recorder"]:
        from . import _host

        _host.main("", "tatolab._recording.recorder:Recorder")
    if sys.argv[1:] != ["load"]:
        print("tatolab-python is run by the runtime. To start a stream, use `tatolab run`.", file=sys.stderr)
        return 2

    project = os.getcwd()
    try:  # noqa: SIM105 (contextlib is slow to import)
        lend_package(project)
    except OSError:
        pass  # the stream does not need the link, so a project may be read-only

    # Not resolved: a venv is recognised by the path that its Python was started with.
    python = os.path.join(project, ".venv", "bin", "python")
    if not os.path.lexists(python):
        python = sys.executable
    try:
        os.execv(python, [python, "-u", os.path.join(PACKAGE, "_boot.py"), "load", sys.executable])
    except OSError as error:
        from ._load import channel

        advice = "Make the venv again, or remove it to use Tatolab's own Python"
        channel.answer({"error": f"cannot run the project's Python, {python}: {error.strerror}. {advice}"})
        return 1
