"""A C node's entry in the plan. Its own program checks its config."""

import json
import os
from typing import Any

from .. import _parts
from .._project import PACKAGE
from ..stream._native_node import NativeNode, OwnNativeNode
from . import Refusal, programs, values

MAX_PARALLEL = 16

# Identical nodes share one check.
_queries: dict[tuple[str, ...], programs.Query] = {}
_results: dict[tuple[str, ...], dict[str, Any]] = {}


def hint_of(cls: type[NativeNode], keys: list[str]) -> Any:
    kinds = [field["type"] for field in cls._description["config"] if [field["name"]] == keys]
    return {"str": str, "int": int, "float": float}.get(kinds[0], Any) if kinds else Any


def fingerprint(path: object) -> dict[str, str]:
    """Differs once a source's file has been replaced, so that a reload does not keep the node that read the old one."""
    if not isinstance(path, str) or not os.path.isfile(path):
        return {}
    status = os.stat(path)
    return {"fingerprint": f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}"}


class Check:
    """The first few start at once, so that their programs load their libraries side by side."""

    def __init__(self, name: str, cls: type[NativeNode], config: dict[str, Any], linked_ports: set[str]) -> None:
        self.name = name
        self.description = cls._description
        self.config = values.strict(config)
        self.shown = values.shown(config)
        self.is_own = issubclass(cls, OwnNativeNode)
        self.home = programs.shown(cls._program) if self.is_own else "tatolab.stream"
        self.program = os.path.abspath(cls._program) if self.is_own else os.path.join(PACKAGE, "libexec", cls._program)
        words = ["--check", self.description["name"], ",".join(sorted(linked_ports))]
        self.asked = (self.program, json.dumps(self.config), *words)
        if len(_queries) < MAX_PARALLEL:
            self._query()

    def _query(self) -> programs.Query:
        program, config_text, *words = self.asked
        try:
            if self.asked not in _queries:
                _queries[self.asked] = programs.Query(program, words, config_text)
        except OSError as error:
            if not self.is_own and (why := _parts.why_left_out(_parts.part_of(program))):
                raise Refusal(f"node {self.name}: {why}") from None
            advice = "Build it again" if self.is_own else "Reinstall Tatolab"
            advice = "Raise `ulimit -u`" if isinstance(error, BlockingIOError) else advice
            raise Refusal(f"node {self.name}: cannot run {program}: {error.strerror}. {advice}") from None
        return _queries[self.asked]

    def _result(self) -> dict[str, Any]:
        query = self._query()
        try:
            if self.asked not in _results:
                _results[self.asked] = query.answer(programs.PATIENCE_S if self.is_own else None)
            result = _results[self.asked]
        except programs.NoAnswer as failure:
            if not self.is_own and query.process.returncode == _parts.NO_LIBRARY:
                why = _parts.explain_no_library(_parts.part_of(self.program), f"Its program {failure}")
                raise Refusal(f"node {self.name}: {why}") from None
            raise Refusal(f"node {self.name}: checking its config, {programs.shown(self.program)} {failure}") from None
        if "error" in result:
            raise Refusal(f"node {self.name}: {result['error']}")
        return result

    def entry(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": f"{self.home}:{self.description['name']}",
            "command": [self.program, self.description["name"]],
            "language": "native",
            "description": self.description["help"],
            **self.shown,
            "config_text": json.dumps(self.config),
            "unpaced": self._result().get("unpaced", False),
            "file_config": json.dumps(self.config),
            "survives_reload": not self.is_own,
            **({} if self.description["inputs"] else fingerprint(self.config.get("path"))),
            **{key: self.description[key] for key in ("execution", "interval_ns", "inputs", "outputs")},
        }
