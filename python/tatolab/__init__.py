"""Tatolab's Python side. `stream`, `recording` and `connect` are public, and the rest is private.

`_launch` finds the project's Python and runs `_boot`, which loads a stream (`_load`) or runs a node (`_host`).
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ._client.runtime import Runtime


def connect() -> "Runtime":
    """Connects an ordinary program to this machine's runtime. Raises ConnectionError if none is running."""
    from ._client.runtime import Runtime

    return Runtime()


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """So that `import tatolab` is enough, while a node's start imports neither."""
        if name not in ("recording", "stream"):
            raise AttributeError(f"module 'tatolab' has no attribute {name!r}")
        return __import__(name, globals(), level=1)
