"""Apart from the builder, since `enum` would cost every node half a MiB and 5 ms."""

import enum


class Exposure(enum.Enum):
    """Who may link to an output: this stream, this machine's streams, or other machines too."""

    INTERNAL = "internal"
    PRIVATE = "private"
    PUBLIC = "public"
