"""A bare Debian in a folder, with an ordinary user who may sudo. It shares this machine's kernel and network."""

import contextlib
import os
import platform
import shlex
import signal
import ssl
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tools.private_runtime import ENDING_SIGNALS, REPOSITORY, Failure, leave

HERE = Path(__file__).parent
SUITES = {12: "bookworm", 13: "trixie"}
# The kernel's name for each CPU, and Debian's.
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
OWN_CPU = platform.machine()
HOME = "/home/user"

CERTIFICATES = "/etc/host-certificates.pem"
# Whatever this machine needs to reach its package indexes, the root needs too.
INHERITED = ("http_proxy", "https_proxy", "no_proxy", "PIP_INDEX_URL", "PIP_DEFAULT_TIMEOUT", "UV_DEFAULT_INDEX")
SUDO = ["sudo", f"--preserve-env={','.join(INHERITED)}"] if os.getuid() else []
# They go by the environment, as a proxy's URL may hold a password and anyone can read a command line.
OUTSIDE = {key: os.environ[key] for key in INHERITED if key in os.environ} | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}

FURNISH = """
useradd --create-home user
echo 'user ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/user
printf '127.0.0.1 localhost %s\\n::1 localhost\\n' "$(uname -n)" >/etc/hosts
# No package may start its service, which would listen on this machine's network.
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
echo force-unsafe-io >/etc/dpkg/dpkg.cfg.d/throwaway
"""


class Root:
    def __init__(self, folder: Path, cpu: str) -> None:
        self.folder = folder
        self.is_emulated = cpu != OWN_CPU
        emulate = [str(HERE / "emulate.sh"), cpu] if self.is_emulated else []
        self.isolate = [*SUDO, "unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc", *emulate]

    def command(self, script: str, *, as_root: bool = False) -> list[str]:
        # QEMU cannot run a setuid program, so an emulated root has no use for a user who would need sudo.
        name = "root" if as_root or self.is_emulated else "user"
        variables = {"HOME": HOME, "USER": name, "LANG": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
        variables |= {"PATH": "/usr/local/bin:/usr/bin:/bin" + (":/usr/sbin:/sbin" if name == "root" else "")}
        variables |= dict.fromkeys(("PIP_CERT", "SSL_CERT_FILE", "MAMBA_SSL_VERIFY"), CERTIFICATES)
        return [
            *(*self.isolate, str(HERE / "enter.sh"), str(self.folder)),
            *("setpriv", f"--reuid={name}", f"--regid={name}", "--init-groups"),
            *("env", *(f"{key}={value}" for key, value in variables.items())),
            *("bash", "-euo", "pipefail", "-c", f"[ ! -d ~ ] || cd\n{script}"),
        ]

    def run(self, script: str, *, as_root: bool = False) -> str:
        """Runs a shell script in the user's home. What it prints is shown as it comes, and returned."""
        command, lines = self.command(script, as_root=as_root), []
        pipe, pipe_too = subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe_too, env=OUTSIDE) as child:
            assert child.stdout
            try:
                for line in child.stdout:
                    lines.append(line.decode(errors="replace"))
                    sys.stdout.write(lines[-1])
            except BaseException:
                # unshare ignores gentler signals, and takes all that is in the root with it.
                subprocess.run([*SUDO, "sh", "-c", f"kill -9 $(cat /proc/{child.pid}/task/*/children)"], check=False)
                raise
        if child.returncode:
            raise Failure(f"error: this ended with status {child.returncode}: {script.strip()}")
        return "".join(lines)

    def install(self, *packages: str) -> None:
        words = "apt-get -qq install --no-install-recommends -o Dpkg::Use-Pty=0"
        self.run(f"apt-get -qq update; {words} {shlex.join(packages)} >/dev/null", as_root=True)

    def _pipe(self, script: str, stdin: IO[bytes] | None, stdout: IO[bytes] | None, as_root: bool = False) -> None:
        if subprocess.run(self.command(script, as_root=as_root), stdin=stdin, stdout=stdout, env=OUTSIDE).returncode:
            raise Failure(f"error: this failed in {self.folder}: {script}")

    def put(self, file: Path, name: str, *, as_root: bool = False) -> None:
        with file.open("rb") as source:
            self._pipe(f"cat >{shlex.quote(name)}", source, None, as_root)

    def take(self, name: str, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        draft = file.with_name(f"{file.name}.part")
        with draft.open("wb") as target:
            self._pipe(f"cat {shlex.quote(name)}", None, target)
        draft.replace(file)

    def put_checkout(self) -> None:
        """Copies the working tree to ~/tatolab, without what Git ignores."""
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=REPOSITORY).split(b"\0")[:-1]
        present = b"\0".join(name for name in names if os.path.lexists(REPOSITORY / os.fsdecode(name)))
        with tempfile.TemporaryFile() as archive:
            subprocess.run(["tar", "-c", "--null", "-T-"], cwd=REPOSITORY, input=present, stdout=archive, check=True)
            archive.seek(0)
            self._pipe("mkdir -p tatolab; tar -x --no-same-owner -C tatolab", archive, None)


@contextlib.contextmanager
def bare_root(release: int, cpu: str = OWN_CPU, *, keep: bool = False) -> Iterator[Root]:
    """Debian's smallest install, as in its container image, and sudo. It is deleted afterwards unless it is kept."""
    for number in ENDING_SIGNALS:
        signal.signal(number, leave)
    (REPOSITORY / "build/roots").mkdir(parents=True, exist_ok=True)
    # The outer folder keeps this machine's other users away from the root's sudo.
    outer = Path(tempfile.mkdtemp(prefix=f"debian-{release}-{cpu}-", dir=REPOSITORY / "build/roots"))
    root = Root(outer / "root", cpu)
    try:
        print(f"Making a bare Debian {release} for {cpu}")
        options = ["--quiet", "--variant=minbase", "--include=sudo", f"--architectures={ARCHITECTURES[cpu]}"]
        if subprocess.run([*root.isolate, "mmdebstrap", *options, SUITES[release], root.folder]).returncode:
            raise Failure(f"error: mmdebstrap could not make Debian {release}. It needs root, and Debian's packages")
        root.run(FURNISH, as_root=True)
        root.put(Path(ssl.get_default_verify_paths().cafile or os.devnull), CERTIFICATES, as_root=True)
        yield root
    finally:
        if keep:
            print(f"The root is kept. To enter it:\n  {shlex.join(root.command('exec bash'))}")
        else:
            subprocess.run([*SUDO, "rm", "-rf", "--one-file-system", outer], check=False)
