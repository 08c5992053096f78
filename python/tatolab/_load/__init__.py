"""The loader: runs a stream's Python function and answers the runtime with the graph, as a plan."""


class Refusal(Exception):
    """Why the stream cannot be loaded, in words for the user."""
