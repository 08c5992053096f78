"""Proxies between clients and a NATS server, which lose or reorder what the server sends."""

import collections
import contextlib
import socket
import threading

LARGE = 1000


def _operations(lines):
    for line in lines:
        yield line, lines.read(int(line.split()[-1]) + 2) if line.startswith(b"MSG ") else b""


class Proxy:
    """A subclass has `_pass_down`, which is given the server's operations and yields those that the client gets."""

    def __init__(self, server):
        self.server, self.listener = server, socket.create_server(("127.0.0.1", 0))
        self.url = f"nats://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client = self.listener.accept()[0]
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection((self.server.host, self.server.port)) as up:
            threading.Thread(target=self._pass_up, args=[client, up], daemon=True).start()
            with up.makefile("rb") as lines:
                for operation in self._pass_down(_operations(lines)):
                    client.sendall(operation)

    @staticmethod
    def _pass_up(client, up):
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                up.sendall(data)
            up.shutdown(socket.SHUT_RDWR)


class LossyProxy(Proxy):
    """Of the messages of `LARGE` bytes or more on each subject, every third never reaches the client."""

    def _pass_down(self, operations):
        counts = collections.Counter()
        for line, body in operations:
            is_large = len(body) >= LARGE
            if is_large:
                counts[line.split()[1]] += 1
            if not is_large or counts[line.split()[1]] % 3:
                yield line + body


class AnswerFirstProxy(Proxy):
    """Holds back the end of a client's flush until a message has come for it.

    `join` asks who is there, flushes, and then listens only briefly. Through this, a late answer is still in time.
    """

    def _pass_down(self, operations):
        held, is_connected = b"", False
        for line, body in operations:
            if line.startswith(b"PONG") and is_connected:
                held += line
                continue
            is_connected |= line.startswith(b"PONG")
            yield line + body
            if body:
                break
        yield held
        yield from (line + body for line, body in operations)
