"""The entry in the plan of a node that runs in Tatolab's own Python, and whose config names its ports."""

import json
import sys
from typing import Any

from .. import _config, _convert, _project
from .._interpreter import BOOT
from ..stream._bundled_node import BundledNode
from ..stream._node import options_of, ports_of
from . import Refusal, programs, values


def _describe(implementation: str, config_text: str) -> dict[str, Any]:
    cls: Any = _project.import_class("", implementation)
    options, parameter = options_of(cls), _config.parameter_of(cls)
    assert options and parameter
    inputs, outputs = ports_of(cls)
    try:
        described = cls.describe(parameter.build(_config.decode(config_text)))
    except (Refusal, _convert.Mismatch) as refusal:
        return {"error": str(refusal)}
    return {
        "description": options.description,
        "execution": options.execution or ("reactive" if described.get("inputs", inputs) else "continuous"),
        "interval_ns": round(options.interval_ms * 1_000_000),
        "inputs": inputs,
        "outputs": outputs,
        **described,
    }


def answer(implementation: str) -> None:
    """`_boot.py describe`, which a loader in a project's Python runs in Tatolab's own."""
    json.dump(_describe(implementation, sys.stdin.read()), sys.stdout)


def _ask(python: str, implementation: str, config_text: str) -> dict[str, Any]:
    if python == sys.executable:
        return _describe(implementation, config_text)
    try:
        return programs.Query(python, [BOOT, "describe", implementation], config_text).answer(None)
    except (OSError, programs.NoAnswer) as failure:
        return {"error": f"cannot check its config with Tatolab's own Python, {python}: {failure}. Reinstall Tatolab"}


def entry(name: str, cls: type[BundledNode], config: dict[str, Any], python: str) -> dict[str, Any]:
    config_text = values.for_node(config)
    described = _ask(python, cls._implementation, config_text)
    if "error" in described:
        raise Refusal(f"node {name}: {described['error']}")
    return {
        "name": name,
        "type": f"tatolab.stream:{cls.__name__}",
        "command": [python, "-u", BOOT, "node", "", cls._implementation],
        "language": "python",
        **values.shown(config),
        "config_text": config_text,
        "file_config": config_text,
        "replays": True,
        **described,
    }
