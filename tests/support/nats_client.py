"""A plain client of a test's own NATS server, which sees every message and can publish any."""

import queue
import socket
import threading
from typing import NamedTuple

from .desk import PATIENCE


class Message(NamedTuple):
    subject: bytes
    body: bytes  # with its headers, if it has any


class Wire:
    def __init__(self, server):
        self.socket = socket.create_connection((server.host, server.port))
        self.sending = threading.Lock()
        self.heard, self.pongs = [], queue.SimpleQueue()
        self.listener = threading.Thread(target=self._listen, daemon=True)
        self.listener.start()
        self._send(b'CONNECT {"verbose": false, "headers": true, "echo": false, "protocol": 1}\r\nSUB > 1\r\n')
        self.messages()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.socket.shutdown(socket.SHUT_RDWR)
        self.listener.join()
        self.socket.close()

    def messages(self):
        """All that the server has passed on so far."""
        self._send(b"PING\r\n")
        self.pongs.get(timeout=PATIENCE)
        return self.heard.copy()

    def everything(self):
        return b"\n".join(part for message in self.messages() for part in message)

    def publish(self, subject, body, reply=b""):
        self._send(b"PUB %s %s %d\r\n%s\r\n" % (subject, reply, len(body), body))

    def _send(self, data):
        with self.sending:
            self.socket.sendall(data)

    def _listen(self):
        try:
            with self.socket.makefile("rb") as file:
                while (line := file.readline()).endswith(b"\n"):
                    verb, *words = line.split()
                    if verb in (b"MSG", b"HMSG"):
                        self.heard.append(Message(words[0], file.read(int(words[-1]) + 2)[:-2]))
                    elif verb == b"PONG":
                        self.pongs.put(None)
                    elif verb == b"PING":
                        self._send(b"PONG\r\n")
        except ConnectionError:  # closed with messages still on their way
            pass
