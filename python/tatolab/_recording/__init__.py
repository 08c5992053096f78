"""Recordings: their layout, and the nodes that write and replay them. They run in Tatolab's own Python."""
