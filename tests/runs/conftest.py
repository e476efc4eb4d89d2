import pytest


@pytest.fixture
def prompts(tmp_path):
    (tmp_path / "prompts.txt").write_text("one\ntwo\none\n")
    return tmp_path / "prompts.txt"
