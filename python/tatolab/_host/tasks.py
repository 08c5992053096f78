"""A node's `async def` hooks and what it spawns: their event loop, their threads, and waiting for them at its end.

The loop has a thread of its own, so that it also runs while a plain hook does. libtatolab keeps each task's stamp and
frames (src/node/task.h), and learns from a context variable which task is running.
"""

from __future__ import annotations

import contextlib
import contextvars
import threading
import time
from collections.abc import Awaitable, Callable, Generator
from concurrent.futures import Future, InvalidStateError
from typing import TYPE_CHECKING, Any

from .. import _native
from ..stream import log
from . import library_hooks
from .exit import THREAD_GRACE_S

if TYPE_CHECKING:
    import asyncio

# Of the time until a stopping node is killed, this is left for cancelled tasks, `stop` and `teardown`.
RESERVE_NS = 1_500_000_000
CANCEL_GRACE_S = 0.3
POLL_S = 0.02
SAYS_IT_WAITS_AFTER_NS = 2_000_000_000

_current_id = contextvars.ContextVar("tatolab_task", default=0)
# Whether the work began with a bag, in `process`. Other work may be meant to run for ever.
_is_for_a_call = contextvars.ContextVar("tatolab_in_call", default=False)
_native.track_tasks(_current_id.get)


class Task(Future[Any]):
    """What `ctx.spawn` returns: a `concurrent.futures.Future` that can also be awaited."""

    def __await__(self) -> Generator[Any, None, Any]:
        import asyncio

        return asyncio.wrap_future(self).__await__()


class _Work:
    def __init__(self, id: int, is_for_a_call: bool) -> None:
        self.id, self.is_for_a_call = id, is_for_a_call
        self.future = Task()
        self.is_cut_short = False
        self.context = contextvars.copy_context()
        self.context.run(_current_id.set, id)
        self.context.run(_is_for_a_call.set, is_for_a_call)


class Tasks:
    def __init__(self, outputs: _native.Outputs) -> None:
        self.outputs = outputs
        # For a harness: it takes the exceptions in place of the log, and has no runtime to set a deadline.
        self.raised: list[BaseException] | None = None
        self.patience_s = 0.0
        self.running: set[_Work] = set()
        self._changed = threading.Condition()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._awaited: set[object] = set()  # the loop keeps only weak references

    @property
    def loop(self) -> asyncio.AbstractEventLoop:
        with self._changed:
            if not self._loop:
                import asyncio

                self._loop = asyncio.new_event_loop()
                self._thread = threading.Thread(target=self._serve, args=[self._loop], name="event loop", daemon=True)
                self._thread.start()
            return self._loop

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        import asyncio

        loop.run_forever()
        if left := asyncio.all_tasks(loop):
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=CANCEL_GRACE_S))
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    def _begin(self, *, is_call: bool = False) -> _Work:
        is_in_process = self.outputs._is_in_process() or _is_for_a_call.get()
        work = _Work(self.outputs._begin_task(is_call), is_call or is_in_process)
        with self._changed:
            self.running.add(work)
        return work

    def _end(self, work: _Work, result: object = None, error: BaseException | None = None) -> None:
        is_exit = isinstance(error, SystemExit)
        is_failure = error is not None and not work.is_cut_short and not (is_exit and error.code in (0, None))  # type: ignore[attr-defined]
        if work.future.set_running_or_notify_cancel():
            work.future.set_exception(error) if error else work.future.set_result(result)
        described: tuple[bytes, ...] = ()
        if error is not None and is_failure and self.raised is not None:
            self.raised.append(error)
        elif error is not None and is_failure and not (is_exit and _native.abort(*library_hooks.describe(error))):
            described = library_hooks.describe(error)
        with contextlib.suppress(SystemExit):  # its harness has ended
            if is_exit:
                self.outputs._finish()
            self.outputs._end_task(work.id, *described)
        with self._changed:
            self.running.discard(work)
            self._changed.notify_all()

    def _start(self, make: Callable[[], object], future: Task, end: Callable[..., None], **options: Any) -> None:
        """Calls `make` on the loop, and awaits what it gives. Cancelling `future` cancels that."""
        import asyncio

        async def run() -> None:
            task = asyncio.current_task()
            assert task
            future.add_done_callback(lambda _: future.cancelled() and loop.call_soon_threadsafe(task.cancel))
            try:
                result = await made if isinstance(made := make(), Awaitable) else made
                _native.raise_postponed()
            except BaseException as error:  # SystemExit would end the loop
                is_ours = isinstance(error, asyncio.CancelledError) and future.cancelled()
                end(error=None if is_ours else error)
            else:
                end(result)
            finally:
                self._awaited.discard(task)

        loop = self.loop
        loop.call_soon_threadsafe(lambda: self._awaited.add(loop.create_task(run(), **options)))

    def _start_work(self, work: _Work, make: Callable[[], object]) -> None:
        self._start(make, work.future, lambda *args, **kwargs: self._end(work, *args, **kwargs), context=work.context)

    def run_on_loop(self, make: Callable[[], object]) -> None:
        """Calls it there, awaits what it gives, and returns or raises as that does."""

        def end(result: object = None, error: BaseException | None = None) -> None:
            with contextlib.suppress(InvalidStateError):
                future.set_exception(error) if error else future.set_result(result)

        future = Task()
        self._start(make, future, end)
        try:
            future.result()
        finally:
            future.cancel()  # if a stop has interrupted the wait

    def begin_call(self, process: Callable[..., object], ctx: object) -> None:
        # Called on this thread, since a decorator may run the coroutine itself, with `asyncio.run`.
        self._run(self._begin(is_call=True), lambda: process(ctx))

    def _run(self, work: _Work, function: Callable[[], object]) -> None:
        """What it returns is awaited on the loop, if it can be."""
        try:
            result = work.context.run(function) if not work.future.cancelled() else None
        except KeyboardInterrupt:
            self._end(work)
            raise
        except BaseException as error:
            return self._end(work, error=error)
        return self._start_work(work, lambda: result) if isinstance(result, Awaitable) else self._end(work, result)

    def spawn(self, job: object) -> Task:
        if not isinstance(job, Awaitable) and not callable(job):
            raise TypeError(f"spawn() takes a coroutine or a function, not {type(job).__name__}")
        work = self._begin()
        if isinstance(job, Awaitable):
            self._start_work(work, lambda: job)
            return work.future
        try:
            threading.Thread(target=self._run, args=[work, job], name="spawned", daemon=True).start()
        except RuntimeError:
            self._end(work)
            raise
        return work.future

    def _cut_short(self, late: list[_Work]) -> None:
        for work in late:
            work.is_cut_short = True
            work.future.cancel()
        self._changed.wait_for(lambda: self.running.isdisjoint(late), CANCEL_GRACE_S)
        self.running.difference_update(late)
        if count := sum(work.is_for_a_call for work in late):
            message = f"the stop cut short {count} of its calls and spawned tasks, which had not ended in time"
            self.outputs._end_task(0, message.encode(), b"")

    def wait(self, *, only_for_calls: bool) -> None:
        """A node that ends by itself waits for as long as it takes. One that is stopped cancels what is late."""
        began_ns, has_said = time.monotonic_ns(), False
        with self._changed:
            while pending := [work for work in self.running if work.is_for_a_call or not only_for_calls]:
                kill_ns = began_ns + int(self.patience_s * 1e9) if self.patience_s else self.outputs._kill_ns()
                waited_ns = time.monotonic_ns() - began_ns
                is_last_moment = began_ns + waited_ns > kill_ns - RESERVE_NS
                may_be_endless = waited_ns > THREAD_GRACE_S * 1e9
                late = [work for work in pending if is_last_moment or (may_be_endless and not work.is_for_a_call)]
                if kill_ns and late:
                    self._cut_short(late)
                    continue
                if not kill_ns and waited_ns > SAYS_IT_WAITS_AFTER_NS and not has_said:
                    log.info(f"it will finish once its tasks have, of which {len(pending)} are still running")
                    has_said = True
                self._changed.wait(POLL_S)

    def close(self) -> None:
        if self._loop:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join(THREAD_GRACE_S)
