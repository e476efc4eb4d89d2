import pytest

from tests.traces.builders import lengths, trace
from tracing.format import disk
from tracing.tables import shards


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A folder of four traces, whose steps give 1, 2, 3 and 4 tokens. They count as settled."""
    monkeypatch.setattr(disk, "SETTLED_SECONDS", 0)
    for number in range(4):
        trace(lengths([number] * 3), method="dflash").save(tmp_path / "run" / f"{number:04}.json")
    return tmp_path / "run"


@pytest.fixture
def opened(monkeypatch):
    """The names of the files that were reduced to rows."""
    names, load = [], shards.load
    monkeypatch.setattr(shards, "load", lambda path: names.append(path.name) or load(path))
    return names
