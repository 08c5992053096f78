"""Attributes log records and new threads to a node or to the test.

`logging` and `threading` are adapted only while some node's code runs, in a hook or in a thread of its own.
"""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from .. import _native
from .._host import library_hooks


class _Current(threading.local):
    scope: "Scope | None" = None


_current = _Current()


class _Adapters:
    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.users: set[object] = set()
        self.handler = library_hooks.make_handler()
        self.handler.addFilter(lambda record: _current.scope is not None)

    def add(self, user: object) -> None:
        with self.lock:
            if not self.users:
                self.install()
            self.users.add(user)

    def remove(self, user: object) -> None:
        with self.lock:
            if user in self.users:
                self.users.remove(user)
                if not self.users:
                    self.uninstall()

    def install(self) -> None:
        start = self.plain_start = threading.Thread.start

        def adopt_and_start(thread: threading.Thread) -> None:
            scope = _current.scope
            if scope is None or thread.ident is not None:
                return start(thread)
            with scope.adopting(thread):
                return start(thread)

        self.our_start = adopt_and_start
        threading.Thread.start = adopt_and_start  # type: ignore[method-assign, assignment]
        self.plain_level = logging.root.level
        logging.root.setLevel(min(self.plain_level, logging.INFO))  # as in a node's process
        logging.root.addHandler(self.handler)

    def uninstall(self) -> None:
        """Leaves alone what the test has set meanwhile."""
        logging.root.removeHandler(self.handler)
        if logging.root.level == logging.INFO:
            logging.root.setLevel(max(self.plain_level, logging.INFO))
        if threading.Thread.start is self.our_start:
            threading.Thread.start = self.plain_start  # type: ignore[method-assign]


_adapters = _Adapters()


@contextmanager
def as_the_test() -> Iterator[None]:
    """Frames that are opened in here are the test's, and do not count against a node."""
    previous = _native.Harness.make_current(None)
    try:
        yield
    finally:
        _native.Harness.make_current(previous)


class Scope:
    """One node's threads, and the exceptions that ended them."""

    def __init__(self, native: _native.Harness) -> None:
        self.native = native
        self.threads: set[threading.Thread] = set()
        self.awaited: set[threading.Thread] = set()  # those that the node's process would wait for
        self.failures: list[BaseException] = []

    @contextmanager
    def _as_the_node(self, user: object) -> Iterator[None]:
        previous, _current.scope = _current.scope, self
        previous_native = _native.Harness.make_current(self.native)
        try:
            yield
        finally:
            _native.Harness.make_current(previous_native)
            _current.scope = previous
            _adapters.remove(user)

    @contextmanager
    def hook(self) -> Iterator[None]:
        _adapters.add(user := object())
        with self._as_the_node(user):
            yield

    @contextmanager
    def adopting(self, thread: threading.Thread) -> Iterator[None]:
        run = thread.run

        def run_as_the_node() -> None:
            try:
                with self._as_the_node(thread):
                    run()
            except SystemExit:
                pass
            except BaseException as error:
                self.failures.append(error)
            finally:
                self._forget(thread)

        thread.run = run_as_the_node  # type: ignore[method-assign]
        self.threads.add(thread)
        if not thread.daemon:
            self.awaited.add(thread)
        thread.daemon = True  # a node's process does not wait for ever either
        _adapters.add(thread)
        try:
            yield
        except Exception:
            self._forget(thread)
            raise

    def _forget(self, thread: threading.Thread) -> None:
        vars(thread).pop("run", None)
        _adapters.remove(thread)
        self.threads.discard(thread)
        self.awaited.discard(thread)

    def abandon_threads(self) -> None:
        for thread in self.threads.copy():
            _adapters.remove(thread)
