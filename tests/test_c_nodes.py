"""Users' own C nodes, built as a user builds them."""

from support import c_nodes


def test_the_example_builds_and_runs(desk):
    c_nodes.check_the_example(desk)
