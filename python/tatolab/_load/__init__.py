"""The loader: runs a stream's function (`loader`) and sends the runtime (`channel`) its graph as a `plan`.

Each `*_nodes` module makes the entries of one kind of node. `settings`, `values` and `secrets` handle their configs.
`live` adds what `tatolab set` has given them, and `code` finds which of them a save has touched.
"""


class Refusal(Exception):
    """Why the stream cannot be loaded, in words for the user."""
