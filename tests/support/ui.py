"""`tatolab ui` on a desk, and plain requests to it."""

import contextlib
import http.client
import subprocess
import time
import urllib.parse

from .desk import PATIENCE, next_line, parse


def lines(response):
    deadline = time.monotonic() + 2 * PATIENCE  # empty lines keep a read from ever timing out
    while line := response.readline():
        assert time.monotonic() < deadline
        if line.strip():
            yield parse(line)


def first(items, key):
    return next(item[key] for item in items if key in item)


class Ui:
    """Has `url` as printed, `origin`, `port`, `token` and `process`. The desk ends it."""

    def __init__(self, desk, *flags, **options):
        self.process = desk.background("ui", "--port", 0, *flags, stdout=subprocess.PIPE, **options)
        with self.process.stdout as pipe:
            self.url = next_line(pipe).decode().removesuffix("\n")
        assert self.url, self.process.transcript.read_text()
        parts = urllib.parse.urlsplit(self.url)
        self.origin, self.host, self.port = f"http://{parts.netloc}", parts.hostname, parts.port
        self.token = urllib.parse.parse_qs(parts.query)["token"][0]

    @contextlib.contextmanager
    def open(self, path, headers=(), method="GET", **query):
        """The response, unread. The token is sent, unless `headers` has another Authorization, or None for it."""
        headers = {"Authorization": f"Bearer {self.token}"} | dict(headers)
        target = f"{path}?{urllib.parse.urlencode(query)}" if query else path
        with contextlib.closing(http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)) as connection:
            connection.request(method, target, headers={key: text for key, text in headers.items() if text})
            with connection.getresponse() as response:
                yield response

    def get(self, path, headers=(), method="GET", **query):
        """The response, with `.body`."""
        with self.open(path, headers, method, **query) as response:
            response.body = response.read()
            return response

    def ask(self, path, status=200, **query):
        response = self.get(path, **query)
        assert response.status == status, response.body
        return parse(response.body)
