"""The stream of `tatolab replay`: a ReplaySource in place of each recorded node."""

from contextlib import closing
from typing import Any

from .._load import Refusal
from .._native import cast_name
from ..stream import ReplaySource, StreamBuilder
from .reader import named
from .replayer import open_recording, shortest_names


def build(b: StreamBuilder, path: str, options: dict[str, Any], name: str | None) -> str:
    """Returns the stream's name."""
    with closing(open_recording(path)) as recording:
        outputs = recording.outputs
    streams = list(dict.fromkeys(output.stream for output in outputs))
    if wanted := options.get("stream"):
        outputs = named(outputs, cast_name(wanted), start=0)
        if not outputs:
            raise Refusal(f"{path} has no stream named {wanted}. Its streams: {', '.join(streams)}")
    elif len(streams) > 1 and not name:
        raise Refusal(
            f"{path} has several streams: {', '.join(streams)}. "
            f"Replay one, as with --stream {streams[0]}, or all of them as one stream with --name NAME"
        )

    nodes = list(dict.fromkeys(output[:2] for output in outputs))
    for recorded, node_name in zip(nodes, shortest_names(list(nodes)), strict=True):
        own = [output for output in outputs if output[:2] == recorded]
        config = {"path": path, "speed": options["speed"], "loop": options["loop"]}
        source = b.add(ReplaySource, name=node_name, config=config | {"channels": [output.address for output in own]})
        for output in own:
            b.expose(source.output(output.port))
    return name or outputs[0].stream
