import pytest

from support.desk import Desk

# A worker takes a file at a time, so a long one that came last would leave the other workers idle.
LONGEST = [
    "install",
    "chaos",
    "failing_steps",
    "machines_network",
    "machines",
    "limits",
    "camera_network",
    "gpu",
    "supervision",
    "links",
    "mcp",
    "logs_command",
]


def pytest_collection_modifyitems(items):
    places = {f"test_{name}.py": place for place, name in enumerate(LONGEST)}
    items.sort(key=lambda item: places.get(item.path.name, len(places)))


@pytest.fixture
def bare_desk(tmp_path):
    """A machine with no runtime yet."""
    desk = Desk(tmp_path.resolve())
    yield desk
    desk.close()


@pytest.fixture
def desk(bare_desk):
    bare_desk.start_runtime()
    return bare_desk
