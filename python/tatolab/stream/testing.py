"""Runs one Python node in a test's own process, with no runtime, over the real links, codec and frame pool."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar, cast, overload

from .. import _config, _native
from .._harness import bags, checks
from .._harness.bags import SentBag
from .._harness.saved_call import SavedCall
from .._harness.scope import Scope
from .._host.exit import THREAD_GRACE_S
from .._host.hooks import Hooks
from ._into import builder_for
from ._node import expect, options_of, ports_of
from .log import _LEVELS

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._formats import Format
    from ._frame import VideoFrame

__all__ = ["LogRecord", "NodeHarness", "SavedCall", "SentBag"]

__tracebackhide__ = True  # pytest then goes from the test's line straight to the node's

_Node = TypeVar("_Node")
_T = TypeVar("_T")

_TIMEOUT_S = 10.0
_POLL_S = 0.001
# An output is emptied after each write, so this only has to cover the threads that write at once.
_OUTPUT_CAPACITY = 1024


class LogRecord(NamedTuple):
    """`level` is "trace", "debug", "info", "warn" or "error"."""

    level: str
    message: str
    attrs: dict[str, Any]


class NodeHarness(Generic[_Node]):
    """Builds the node from `config`, and runs its `setup` and `start`. Leaving a `with` block closes it."""

    node: _Node

    def __init__(self, cls: type[_Node], config: object = None) -> None:
        config_text = checks.config_text_for(cls, config)
        options, (inputs, outputs) = options_of(cls), ports_of(cls)
        assert options is not None
        self._cls, self._config_text = cls, config_text
        self._raised: list[BaseException] = []  # by its async calls and what it spawned
        self._finished_inputs: set[str] = set()
        self._name = _native.cast_name(cls.__name__)
        self._execution = options.execution or ("reactive" if inputs else "continuous")
        self._has_interval = options.interval_ms > 0
        # The bags that a lossless writer would be waiting to write.
        self._waiting: dict[str, deque[bags.HeldBag]] = {name: deque() for name in checks.names_of(inputs, "input")}
        self._outbox = bags.Outbox(checks.names_of(outputs, "output"))
        self._records: list[LogRecord] = []
        self._has_ended = self._is_closed = False

        links_out = tuple((name, _OUTPUT_CAPACITY, True) for name in self._outbox.bags)
        self._native = _native.Harness(
            self._name, tuple(map(checks.link_into, inputs)), links_out, self._outbox.collect
        )
        self._scope = Scope(self._native)
        self._endings: list[Callable[[Any], object] | None] = []  # the `teardown` and `stop` that are due, last first
        self._begin(cls, config_text)
        self._settle()

    def send(
        self,
        port: str,
        bag: Mapping[str, Any] | VideoFrame | NDArray[Any] | tuple[NDArray[Any], ...],
        timestamp_ns: int | None = None,
        *,
        format: Format | None = None,
    ) -> None:
        """Queues a bag on an input, and runs nothing. An image becomes a frame, as by `ctx.frame_from`."""
        waiting = self._waiting[self._port(port, self._waiting, "input")]
        self._check_open()
        if _native.cast_name(port) in self._finished_inputs:
            raise RuntimeError(f"the input {port} has been finished, and takes no more bags")
        waiting.append(bags.hold_bag(bag, timestamp_ns, format))
        self._feed()

    def finish_input(self, port: str) -> None:
        """Says that an input's source has finished, for `ctx.inputs.finished`. Runs nothing."""
        self._finished_inputs.add(self._port(port, self._waiting, "input"))
        self._feed()

    def set(self, **values: object) -> None:
        """Changes config values as `tatolab set` does. A node with no `on_config` is ended, and built again."""
        self._check_open()
        config_text = checks.config_text_for(self._cls, _config.decode(self._config_text) | values)
        try:
            if live := self._hooks.live:
                self._call(lambda ctx: live.take(config_text))
            else:
                while self._endings:
                    self._call(self._endings.pop())
                self._begin(self._cls, config_text)
            self._config_text = config_text
        finally:
            self._settle()

    def step(self) -> None:
        """Lets the node work.

        A reactive node is called until it has read what was sent, and a continuous one is called once. For a manual
        node, this waits until its threads have read what was sent. It also waits for async calls, and for what they
        and `process` spawned.
        """
        self._check_open()
        try:
            if self._execution == "manual":
                self._wait(self._is_drained, _TIMEOUT_S, "read what was sent")
            elif self._execution == "continuous" or (not self._drain() and self._is_called_unasked()):
                self._feed()
                if self._is_running():
                    self._call(self._process, is_process=True)
            self._drain_tasks()
        finally:
            self._settle()

    @overload
    def sent(self, port: str, *, into: None = None, at_least: int = 0, timeout_s: float = ...) -> list[SentBag]: ...
    @overload
    def sent(self, port: str, *, into: type[_T], at_least: int = 0, timeout_s: float = ...) -> list[_T]: ...
    def sent(self, port: str, *, into: Any = None, at_least: int = 0, timeout_s: float = _TIMEOUT_S) -> list[Any]:
        """Every bag that the node has written to an output, oldest first. `into` is as in `ctx.inputs.read`.

        With `at_least`, it waits for the node's threads to write that many.
        """
        written = self._outbox.bags[self._port(port, self._outbox.bags, "output")]
        try:
            self._wait(lambda: len(written) >= at_least, timeout_s, f"send {at_least} bags on {port}")
        finally:
            self._settle()
        if len(written) < at_least:
            raise RuntimeError(f"{self._name} ended after {len(written)} bags on {port}, not {at_least}")
        if into is None:
            return written.copy()
        build = builder_for(into)
        return [build(held.bag) for held in map(bags.restore, written.copy())]

    def dropped(self, port: str) -> int:
        """How many of the bags sent to an input were lost. Once the node has ended, that is all it did not read."""
        port = self._port(port, self._waiting, "input")
        self._settle()
        queued, dropped = self._native.counts(port)
        return dropped + (queued + len(self._waiting[port]) if self._has_ended else 0)

    @property
    def logs(self) -> list[LogRecord]:
        """Every record so far, from `tatolab.stream.log` and from Python's `logging`."""
        self._settle()
        for level, message, attrs in self._native.take_records():
            self._records.append(LogRecord(_LEVELS[level], message.decode(), attrs))
        return self._records.copy()

    @property
    def finished(self) -> bool:
        """Whether the node has ended, by `ctx.finish()`, a failure or `close`."""
        self._settle()
        return self._has_ended

    def close(self) -> None:
        """Ends the node as a stream's end does: it reads what is queued, then `stop` and `teardown` run."""
        self._is_closed = True
        self._finished_inputs.update(self._waiting)
        try:
            if self._execution == "manual":
                self._wait_while_it_reads()
            else:
                self._drain()
                self._drain_tasks()
        finally:
            self._end()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *rest: object) -> None:
        if kind is None:
            return self.close()
        self._is_closed = True
        self._end()

    def __del__(self) -> None:
        if hasattr(self, "_scope"):
            self._native.close_ports()
            self._scope.abandon_threads()
            self._raise_failure()  # no call is left to raise it from: Python prints it, and pytest reports it

    def _port(self, port: str, ports: Mapping[str, object], kind: str) -> str:
        expect("a port's name", port, str)
        if (name := _native.cast_name(port)) not in ports:
            raise ValueError(f"{self._name} has no {kind} named {name}. Its {kind}s: {', '.join(ports) or 'none'}")
        return name

    def _check_open(self) -> None:
        self._settle()
        if self._is_closed:
            raise RuntimeError(f"the harness of {self._name} is closed. Make a new one to run the node again")

    def _begin(self, cls: type, config_text: str) -> None:
        try:
            self._build_and_start(cls, config_text)
        except BaseException:
            self._end()
            raise

    def _build_and_start(self, cls: type, config_text: str) -> None:
        with self._scope.hook():
            hooks = self._hooks = Hooks(cls, config_text, "Ptest", "Rtest")
            tasks = self._tasks = hooks.ctx._task_runner()
        # Work that never ends is cancelled, as when a stream is stopped.
        tasks.raised, tasks.patience_s = self._raised, _TIMEOUT_S
        self.node, self._ctx, self._process = cast("_Node", hooks.node), hooks.ctx, hooks.process
        for hook, ending in ((hooks.setup, hooks.teardown), (hooks.start, hooks.stop)):
            if self._is_running():
                self._call(hook)
                self._endings.append(ending)

    def _call(self, hook: Callable[[Any], object] | None, *, is_process: bool = False) -> None:
        if hook is None:
            return
        try:
            with self._scope.hook():
                self._native.call(partial(hook, self._ctx), is_process)
        except SystemExit as request:
            self._ctx.finish()
            if request.code not in (0, None):
                raise

    def _is_running(self) -> bool:
        return not (self._has_ended or self._scope.failures or self._native.is_ending())

    def _is_called_unasked(self) -> bool:
        """A reactive node is, when its interval has passed or a lossless writer waits for it."""
        return self._has_interval or any(self._waiting.values())

    def _feed(self) -> None:
        for port, waiting in self._waiting.items():
            while waiting and self._native.feed(port, waiting[0].bag, waiting[0].timestamp_ns):
                waiting.popleft()
            if not waiting and port in self._finished_inputs:
                self._native.finish_input(port)

    def _unread(self) -> int:
        return sum(self._native.counts(port)[0] + len(waiting) for port, waiting in self._waiting.items())

    def _is_drained(self) -> bool:
        return not self._scope.threads or not self._unread()

    def _drain(self) -> bool:
        """Returns whether it called the node."""
        was_called = False
        self._feed()
        while self._process and self._is_running() and self._native.is_due():
            was_called = True
            self._call(self._process, is_process=True)
            self._feed()
        return was_called

    def _drain_tasks(self) -> None:
        """Each call that reads or ends may make another due. The time limit is for a stretch with no progress."""

        def calls() -> list[object]:
            return [work for work in self._tasks.running.copy() if work.is_for_a_call]

        def has_moved(before: list[object]) -> bool:
            return (self._execution == "reactive" and self._drain()) or calls() != before

        while self._is_running() and not self._raised:
            if before := calls():
                self._wait(partial(has_moved, before), _TIMEOUT_S, "end their calls")
            elif self._execution != "reactive" or not self._drain():
                return

    def _holds_within(self, condition: Callable[[], bool], seconds: float) -> bool:
        give_up = time.monotonic() + seconds
        while not condition():
            if time.monotonic() > give_up:
                return False
            self._feed()
            time.sleep(_POLL_S)
        return True

    def _wait(self, condition: Callable[[], bool], seconds: float, what: str) -> None:
        if not self._holds_within(lambda: condition() or not self._is_running(), seconds):
            advice = "" if self._execution == "manual" else ". Its `process` runs only in step()"
            raise TimeoutError(f"the threads of {self._name} did not {what} in {seconds:g} s{advice}")

    def _wait_while_it_reads(self) -> None:
        def has_read_since(unread: int) -> bool:
            return self._unread() != unread

        while self._is_running() and not self._is_drained():
            if not self._holds_within(partial(has_read_since, self._unread()), THREAD_GRACE_S):
                return

    def _settle(self) -> None:
        """Ends a node that has finished, or one of whose threads has failed, and raises that failure."""
        if not self._is_running():
            self._end()
        self._raise_failure()

    def _end(self) -> None:
        with ExitStack() as steps:  # last first, and each whatever the one before it raised
            steps.callback(self._raise_failure)
            if not self._has_ended:
                self._has_ended = True
                steps.callback(self._leave_threads)
                for hook in self._endings:
                    steps.callback(self._call, hook)

    def _leave_threads(self) -> None:
        self._holds_within(lambda: not self._scope.awaited, THREAD_GRACE_S)
        self._native.close_ports()
        self._scope.abandon_threads()
        self._outbox.collect(self._native)

    def _raise_failure(self) -> None:
        if failures := self._scope.failures or self._raised:
            raise failures.pop(0)
