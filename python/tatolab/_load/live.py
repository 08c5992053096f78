"""The values that `tatolab set` has given a node, on top of the config that the stream's code gives it."""

import copy
from collections.abc import Callable
from typing import Any

from .. import _config
from . import Refusal, secrets, settings, values

Entry = dict[str, Any]


def _value_at(config_text: str, key: str) -> str:
    value: Any = _config.decode(config_text)
    for step in key.split("."):
        value = value.get(step) if isinstance(value, dict) else None
    return values.for_node({"": value})


class Live:
    """`make_entry` checks a config of the node and gives its entry in the plan."""

    def __init__(
        self,
        name: str,
        config: dict[str, Any],
        hint_of: Callable[[list[str]], Any],
        make_entry: Callable[[dict[str, Any]], Entry],
    ) -> None:
        self.name, self.config, self.hint_of, self.make_entry = name, config, hint_of, make_entry
        self.notes: list[str] = []

    def _entry_with(self, entry: Entry, texts: dict[str, str]) -> Entry:
        if not texts:
            return entry
        config = copy.deepcopy(self.config)
        secrets.configs += [texts, config]
        for key, text in texts.items():
            settings.put(self.name, config, key.split("."), text, self.hint_of)
        return self.make_entry(config) | {"live": texts, "file_config": entry["file_config"]}

    def apply(self, entry: Entry, running: Entry, changes: dict[str, str]) -> Entry:
        """Earlier values go on while the code leaves their keys alone and they still fit. `changes` must fit."""
        kept = {}
        for key, text in running.get("live", {}).items():
            if _value_at(running.get("file_config", "{}"), key) == _value_at(entry["file_config"], key):
                kept[key] = text
            else:
                self.notes.append(f"{self.name}.{key} follows the code again, which has changed it")
        for key in changes:
            settings.check_keys(self.name, key.split("."), self.hint_of)
        if changes:
            return self._entry_with(entry, {key: text for key, text in kept.items() if key not in changes} | changes)
        try:
            return self._entry_with(entry, kept)
        except Refusal:
            self.notes.append(
                f"the values that were set for {self.name} no longer fit, and are gone: {', '.join(kept)}"
            )
            return entry
