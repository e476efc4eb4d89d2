import pytest

from tests.released.commands import working_in
from tests.released.demo_page import open_page
from tests.released.releases import NEWEST


@pytest.fixture
def release():
    """The release of a test that is not run for several."""
    return NEWEST


@pytest.fixture
def stored(release, home, tmp_path):
    """Work in a copy of the files that the release wrote, which name the models by folder."""
    release.unpack(tmp_path)
    with working_in(tmp_path):
        yield tmp_path


@pytest.fixture
def page(stored):
    with open_page() as opened:
        yield opened
