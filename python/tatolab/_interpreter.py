"""Which Python runs a project, and why."""

import os
import sys

# The nodes get the reason as `-X tatolab_python=...`, which their own children do not inherit.
OPTION = "tatolab_python"
BOOT = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_boot.py")


def _python_in(environment: str) -> str:
    # Not resolved: a venv is recognised by the path that its Python was started with.
    return os.path.join(environment, "bin", "python")


def _find_named(named: str) -> str:
    if os.path.isdir(named):
        return os.path.join(named, "python") if os.path.basename(named.rstrip(os.sep)) == "bin" else _python_in(named)
    if os.sep in named:
        return named
    import shutil

    return shutil.which(named) or shutil.which(f"python{named}") or named


def _objection(environment: str) -> str | None:
    """Why an environment that the user did not ask for should be passed over."""
    if os.path.realpath(environment) == os.path.realpath(sys.prefix):
        return None
    import subprocess

    try:
        probe = subprocess.run([_python_in(environment), BOOT, "probe"], capture_output=True, check=False)
    except OSError as error:
        return f"cannot be run ({error.strerror})"
    # The last line, since a .pth file may print before it.
    verdict = os.fsdecode(probe.stdout).strip().rpartition("\n")[2]
    return None if verdict == "fit" else verdict or f"ends with status {probe.returncode} as it starts"


def choose(project: str, named: str | None) -> tuple[str, str]:
    """The Python to run, and the reason, in words that follow its path.

    `named` is what `--python` gave, or empty. It is None for a replay, and for a stream that an older release
    kept: those take no environment but the project's .venv.
    """
    if named:
        return _find_named(named), "which --python names"
    if os.path.lexists(python := _python_in(os.path.join(project, ".venv"))):
        return python, "the project's .venv"
    if named is None:
        return sys.executable, f"Tatolab's own, as {project} has no .venv"

    candidates = []
    if variable := next(filter(os.environ.get, ("VIRTUAL_ENV", "CONDA_PREFIX")), None):
        candidates.append((os.environ[variable], f"the activated environment ({variable})"))
    if os.path.lexists(_python_in(venv := os.path.join(project, "venv"))):
        candidates.append((venv, "the project's venv/"))
    passed_over = ""
    for environment, what in candidates:
        if not (objection := _objection(environment)):
            return _python_in(environment), what + passed_over
        passed_over += f"; {what} was not used, as {environment} {objection}"
    return sys.executable, "Tatolab's own" + (passed_over or f", as {project} has no .venv and none is activated")


def command(python: str, reason: str, *words: str) -> list[str]:
    """Runs `_boot.py` with `words`."""
    return [python, "-u", f"-X{OPTION}={reason}", BOOT, *words]


def note_reason(text: str) -> None:
    sys._xoptions[OPTION] = text


def reason() -> str:
    """Why this process's Python was chosen; empty outside a stream."""
    return str(sys._xoptions.get(OPTION, ""))


def describe() -> str:
    version = ".".join(map(str, sys.version_info[:3]))
    return f"The stream's Python is {sys.executable} ({version}), {reason()}"


def advise() -> str:
    """For an import error."""
    return f"{describe()}. Install the package there, or choose another Python with --python"
