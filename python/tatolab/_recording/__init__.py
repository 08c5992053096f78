"""Recordings, in the MCAP format of `layout`. The two nodes and the exporter run in Tatolab's own Python.

`recorder` writes through `spool`, `writer` and `container`. `replayer` reads through `reader`.
`tatolab.recording` and `exporter` read through `decoder`, which needs no runtime; they end in `table` and `json_bags`.
"""
