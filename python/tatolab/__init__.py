"""Tatolab's Python side. Streams and nodes are written with `tatolab.stream`."""
