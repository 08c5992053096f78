"""Builds a node, and turns its methods into the plain hooks that the loop, or a harness, calls."""

from __future__ import annotations

from .. import _config
from ..stream._context import Context
from ..stream._node import HOOKS, audio_windows_of, bind_hook, is_async, options_of, takes_config_live

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .live_config import LiveConfig


class Hooks:
    """`setup`, `start` and `process` may be None."""

    def __init__(self, cls: type, config_text: str, node_id: str, runtime_id: str) -> None:
        self.ctx = Context(_config.decode(config_text), node_id, runtime_id)
        self.node = _config.construct(cls, _config.decode(config_text))
        if windows := audio_windows_of(cls):
            from .audio_windows import WindowedContext

            self.ctx = WindowedContext(self.ctx, windows)
        self.setup, self.start, self.process, self._stop, self._teardown = map(self._plain, HOOKS)
        if is_async(process := bind_hook(self.node, "process")):
            options, tasks = options_of(cls), self.ctx._task_runner()
            self.ctx.outputs._set_concurrency(options.concurrency if options else 1)
            self.process = lambda ctx: tasks.begin_call(process, ctx)
        self.live: LiveConfig | None = None
        if takes_config_live(cls):
            from . import live_config

            # Beside calls that overlap, a plain one must not run on another thread than theirs.
            is_on_loop = is_async(process) and not is_async(bind_hook(self.node, "on_config"))
            run = self.ctx._task_runner().run_on_loop if is_on_loop else lambda change: change()
            self.live = live_config.LiveConfig(cls, self.ctx, config_text, self._plain("on_config"), run)

    def _plain(self, name: str) -> Any:
        hook = bind_hook(self.node, name)
        if not is_async(hook):
            return hook
        tasks = self.ctx._task_runner()

        def run(*arguments: object) -> None:
            if hasattr(result := hook(*arguments), "__await__"):  # else a decorator has run it
                tasks.run_on_loop(lambda: result)

        return run

    def wait_for_tasks(self, *, only_for_calls: bool) -> None:
        if self.ctx._tasks:
            self.ctx._tasks.wait(only_for_calls=only_for_calls)

    def _process_to_the_end(self, ctx: Context) -> None:
        self.process(ctx)
        self.wait_for_tasks(only_for_calls=True)

    def stop(self, ctx: Context) -> None:
        """Work that other hooks spawned runs on, so that `stop` can end it."""
        try:
            self.wait_for_tasks(only_for_calls=True)
            if self.process:
                ctx._serve_last_windows(self._process_to_the_end)
        finally:
            if self._stop:
                self._stop(ctx)

    def teardown(self, ctx: Context) -> None:
        try:
            self.wait_for_tasks(only_for_calls=False)
            if self._teardown:
                self._teardown(ctx)
        finally:
            self.wait_for_tasks(only_for_calls=False)
            if ctx._tasks:
                ctx._tasks.close()
