"""One request to the runtime, as docs/internals/protocols.md has it."""

import json
import socket
from typing import Any

from .. import _native
from .._load.channel import HEADER, PROTOCOL

PATIENCE_S = 10.0
_NOT_FOUND = ("no_stream", "no_node", "no_port")


def _receive(connection: socket.socket, size: int) -> bytes:
    """No more than that, since what follows a reply is for the extension."""
    data = bytearray()
    while len(data) < size:
        if not (more := connection.recv(size - len(data))):
            raise ConnectionError("the runtime closed the connection")
        data += more
    return bytes(data)


def _connect() -> socket.socket:
    try:
        return socket.socket(fileno=_native.Guest.connect())
    except ConnectionError as error:
        raise ConnectionError(f"{error}: start a stream with `tatolab run` or `tatolab dev`") from None


def _exchange(connection: socket.socket, doing: str, request: dict[str, Any], patience_s: float | None) -> Any:
    body = json.dumps({"protocol": PROTOCOL, "id": 1, **request}).encode()
    connection.settimeout(patience_s)
    reply: dict[str, Any] = {}
    try:
        connection.sendall(HEADER.pack(len(body), 0) + body)
        while "id" not in reply:
            reply = json.loads(_receive(connection, HEADER.unpack(_receive(connection, HEADER.size))[0]))
    except OSError as error:
        why = "the runtime does not answer" if isinstance(error, TimeoutError) else error
        raise ConnectionError(f"cannot {doing}: {why}") from None
    if "result" in reply:
        return reply["result"]
    kind = (
        LookupError
        if reply.get("code") in _NOT_FOUND
        else ValueError
        if reply.get("code") == "bad_value"
        else RuntimeError
    )
    raise kind(f"cannot {doing}: {reply['error']}")


def ask(doing: str, patience_s: float | None = PATIENCE_S, **request: Any) -> Any:
    with _connect() as connection:
        return _exchange(connection, doing, request, patience_s)


def open_guest(doing: str, frames: _native.Guest | None, **request: Any) -> _native.Guest:
    with _connect() as connection:
        _exchange(connection, doing, request, PATIENCE_S)
        return _native.Guest(connection.detach(), request["op"] == "open_input", frames)
