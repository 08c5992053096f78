"""What a node with `replicas` has in the plan, and the nodes that cannot have any."""

import os
from typing import Any

from .._project import PACKAGE
from ..stream._bundled_node import BundledNode
from ..stream._native_node import NativeNode, OwnNativeNode
from ..stream._node import audio_windows_of, options_of
from . import Refusal


def _objection(cls: type, entry: dict[str, Any]) -> str | None:
    if issubclass(cls, NativeNode | BundledNode) and not issubclass(cls, OwnNativeNode):
        return "a built-in needs all the bags of its input"
    if entry["execution"] != "reactive" or not entry["inputs"]:
        return "they share the bags of its inputs, so it has to be reactive and have an input"
    if audio_windows_of(cls):
        return "an audio window needs all the bags of its input. Cut the audio in a node before it"
    if (options := options_of(cls)) and options.concurrency > 1:
        return "each is given one bag at a time, so `concurrency` would do nothing. Choose one of the two"
    return None


def entry_keys(cls: type, entry: dict[str, Any], count: int) -> dict[str, Any]:
    if count == 1:
        return {}
    if objection := _objection(cls, entry):
        raise Refusal(f"node {entry['name']} cannot have replicas: {objection}")
    return {"replicas": count, "dispatcher": [os.path.join(PACKAGE, "libexec", "tatolab-dispatcher")]}
