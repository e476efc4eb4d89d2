import pytest

from tests.kinds.files import write_all


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return write_all(tmp_path_factory.mktemp("kinds"))
