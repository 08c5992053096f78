"""Tatolab's Python side. `stream` is the public API, and the rest is private.

`_launch` finds the project's Python and runs `_boot`, which loads a stream (`_load`) or runs a node (`_host`).
"""
