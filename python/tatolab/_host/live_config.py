"""Checks what `tatolab set` gives a node that has `on_config`, as the loader would, and hands it over."""

import functools
import json
from collections.abc import Callable
from typing import Any

from .. import _config, _native, _tracebacks
from .._load import Refusal, python_nodes, secrets, settings, values
from ..stream import log
from ..stream._context import Context


class LiveConfig:
    """`run` calls a function on the thread of the node's calls, so that none sees a change that is half made."""

    def __init__(
        self,
        cls: type,
        ctx: Context,
        config_text: str,
        on_config: Callable[[Context, Any], object],
        run: Callable[[Callable[[], None]], None],
    ) -> None:
        self.run = run
        self.cls, self.ctx, self.config_text, self.on_config = cls, ctx, config_text, on_config

    def take(self, config_text: str) -> None:
        """For a config that has been checked. If the hook raises, the old one stays."""
        parameter = _config.parameter_of(self.cls)
        built = parameter.build(_config.decode(config_text)) if parameter else {}
        self.run(lambda: self._change(config_text, built))

    def _change(self, config_text: str, built: object) -> None:
        before, self.ctx.config = self.ctx.config, _config.decode(config_text)
        try:
            self.on_config(self.ctx, built)
        except BaseException:
            self.ctx.config = before
            raise
        self.config_text = config_text

    def _reply(self, request: dict[str, Any]) -> dict[str, Any]:
        name, config = request["node"], _config.decode(self.config_text)
        hint_of = functools.partial(python_nodes.hint_of, name, self.cls)
        try:
            for key, text in request["settings"].items():
                settings.check_keys(name, key.split("."), hint_of)
                settings.put(name, config, key.split("."), text, hint_of)
            python_nodes.check_config(name, self.cls, _config.decode(config_text := values.for_node(config)))
        except Refusal as refusal:
            return {"refusal": str(refusal)}
        if not request["check_only"]:
            try:
                self.take(config_text)
            except BaseException as error:
                trace = _native.hide_secrets(values.strict(_tracebacks.trace(error)), json.dumps(self._secrets()))
                log.error(f"`on_config` raised, so the old config stays\n{trace}")
                return {"error": f"its `on_config` raised {_tracebacks.headline(error)}"}
        return {"config_text": config_text, **values.shown(config)}

    def _secrets(self) -> Any:
        return values.strict({"secret": list(secrets.marked)})

    def answer(self, request: str) -> bytes:
        reply = self._reply(json.loads(request))
        for key in reply.keys() & {"refusal", "error"}:
            reply[key] = _native.hide_secrets(values.strict(reply[key]), json.dumps(self._secrets()))
        return json.dumps(reply).encode()
