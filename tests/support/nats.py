"""A real nats-server of a test's own."""

import json
import os
import shutil
import subprocess

from .desk import wait_for

# Debian puts the server, and `tc`, where only root's PATH looks.
SYSTEM_PATH = f"{os.environ['PATH']}:/usr/sbin:/sbin"


class Server:
    """Listens on `host` alone, at a port that it picks itself and keeps over restarts. `config` is in NATS's syntax.

    `prefix` is a command that runs it, such as one that enters a network namespace.
    """

    def __init__(self, folder, config="", *, host="127.0.0.1", prefix=()):
        self.folder, self.host, self.prefix = folder, host, prefix
        self.port = -1
        self.log = folder / "nats.log"
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "nats.conf").write_text(config + "\n")
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    @property
    def url(self):
        return f"nats://{self.host}:{self.port}"

    def start(self):
        program = shutil.which("nats-server", path=SYSTEM_PATH)
        assert program, "nats-server is not installed: see packages.txt"
        flags = ["-c", "nats.conf", "-a", self.host, "-p", str(self.port), "--ports_file_dir", "."]
        with self.log.open("ab") as log:
            options = {"cwd": self.folder, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen([*self.prefix, program, *flags], **options)
        self.pid = self.process.pid
        listeners = wait_for(self._ports, "the server's start")
        self.ports = {kind: int(urls[0].rpartition(":")[2]) for kind, urls in listeners.items()}
        self.port = self.ports["nats"]

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _ports(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return json.loads((self.folder / f"nats-server_{self.pid}.ports").read_text())
        except (FileNotFoundError, ValueError):  # not written yet, or half
            return None
