"""The private parts of `tatolab.stream.testing`."""
