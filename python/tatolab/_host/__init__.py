"""Runs a Python node: `process` builds it for the C loop, `library_hooks` routes `logging` and thread failures to
the node, and `audio_windows` wraps the inputs that ask for windows."""
