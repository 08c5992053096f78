"""Recordings, in the MCAP format of `layout`. These nodes run in Tatolab's own Python.

`recorder` writes through `spool`, `writer` and `container`. `replayer` reads through `reader`.
"""
