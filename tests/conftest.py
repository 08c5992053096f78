import pytest

from support.desk import Desk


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
