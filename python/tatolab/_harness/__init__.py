"""The private parts of `tatolab.stream.testing`: `checks` validates a node as the loader does, `bags` has the test's
end of its links, and `scope` tracks its threads and log records."""
