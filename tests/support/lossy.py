"""A network that loses bags: it stands between one client and a NATS server."""

import collections
import contextlib
import socket
import threading

LARGE = 1000


class LossyWay:
    """Of the messages of `LARGE` bytes or more on each subject, every third never reaches the client."""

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
        counts = collections.Counter()
        with contextlib.suppress(OSError), client, socket.create_connection((self.server.host, self.server.port)) as up:
            threading.Thread(target=self._pass_up, args=[client, up], daemon=True).start()
            with up.makefile("rb") as lines:
                for line in lines:
                    body = lines.read(int(line.split()[-1]) + 2) if line.startswith(b"MSG ") else b""
                    is_large = len(body) >= LARGE
                    if is_large:
                        counts[line.split()[1]] += 1
                    if not is_large or counts[line.split()[1]] % 3:
                        client.sendall(line + body)

    @staticmethod
    def _pass_up(client, up):
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                up.sendall(data)
            up.shutdown(socket.SHUT_RDWR)
