import shutil
from pathlib import Path

import pytest

import tracing

RELEASE = Path(__file__).parent / "35d8de0"


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """Works in a copy of the files that the release wrote, which name the models by folder."""
    shutil.copytree(RELEASE / "files", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    tracing.free_models()
