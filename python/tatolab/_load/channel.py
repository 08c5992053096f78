"""The loader's end of its socket to the runtime."""

import json
import os
import struct
from typing import Any

DESCRIPTOR = 3
PROTOCOL = 6
MAX_BYTES = 16 * 1024 * 1024

HEADER = struct.Struct("<II")


def _read(size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := os.read(DESCRIPTOR, size - len(data))):
            raise SystemExit("the runtime went away before it asked for a stream")
        data += more
    return data


def receive() -> dict[str, Any]:
    os.set_inheritable(DESCRIPTOR, False)
    os.set_blocking(DESCRIPTOR, True)
    size, _ = HEADER.unpack(_read(HEADER.size))
    request: dict[str, Any] = json.loads(_read(size))
    return request


def answer(reply: dict[str, Any]) -> None:
    """Then waits to be killed, so that the runtime never sees the exit before the answer."""
    body = json.dumps(reply, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    if len(body) > MAX_BYTES:
        return answer({"error": "the stream's graph and config take over 16 MiB. Put large data in a file"})
    os.set_blocking(DESCRIPTOR, True)
    with open(DESCRIPTOR, "wb", closefd=False) as socket:
        socket.write(HEADER.pack(len(body), 0) + body)
    while os.read(DESCRIPTOR, 65536):
        pass
