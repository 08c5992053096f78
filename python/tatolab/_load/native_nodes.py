"""A built-in's entry in the plan. Its own program checks its config."""

import contextlib
import json
import os
import subprocess
from typing import Any

from .._project import PACKAGE
from ..stream._native_node import NativeNode
from . import Refusal, values


def hint_of(cls: type[NativeNode], keys: list[str]) -> Any:
    kinds = [field["type"] for field in cls._description["config"] if [field["name"]] == keys]
    return {"str": str, "int": int, "float": float}.get(kinds[0], Any) if kinds else Any


def _fingerprint(path: object) -> dict[str, str]:
    """Differs once a source's file has been replaced, so that a reload does not keep the node that read the old one."""
    if not isinstance(path, str) or not os.path.isfile(path):
        return {}
    status = os.stat(path)
    return {"fingerprint": f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"}


class Check:
    """Starts at once, so that the programs of all the stream's built-ins load their libraries side by side."""

    def __init__(self, name: str, cls: type[NativeNode], config: dict[str, Any], linked_ports: set[str]) -> None:
        self.name = name
        self.description = cls._description
        self.config = values.strict(config)
        self.shown = values.shown(config)
        self.program = os.path.join(PACKAGE, "libexec", cls._program)
        command = [self.program, "--check", self.description["name"], ",".join(sorted(linked_ports))]
        read_end, write_end = os.pipe()
        # A program that died without reading is reported with its verdict.
        with contextlib.suppress(BrokenPipeError), open(write_end, "w") as stdin:
            try:
                self.process = subprocess.Popen(command, stdin=read_end, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
            except OSError as error:
                raise Refusal(f"node {name}: cannot run {self.program}: {error.strerror}. Reinstall Tatolab") from None
            finally:
                os.close(read_end)
            json.dump(self.config, stdin)

    def _verdict(self) -> dict[str, Any]:
        output, complaints = self.process.communicate()
        try:
            verdict: dict[str, Any] = json.loads(output)
        except ValueError:
            cause = complaints.decode(errors="replace").strip() or "it said nothing"
            raise Refusal(
                f"node {self.name}: {self.program} ended with status {self.process.returncode}: {cause}"
            ) from None
        if "error" in verdict:
            raise Refusal(f"node {self.name}: {verdict['error']}")
        return verdict

    def entry(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": f"tatolab.stream:{self.description['name']}",
            "command": [self.program, self.description["name"]],
            "language": "native",
            "description": self.description["help"],
            **self.shown,
            "config_text": json.dumps(self.config),
            "unpaced": self._verdict()["unpaced"],
            "survives_reload": True,
            **({} if self.description["inputs"] else _fingerprint(self.config.get("path"))),
            **{key: self.description[key] for key in ("execution", "interval_ns", "inputs", "outputs")},
        }
