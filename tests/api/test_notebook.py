"""The notebook that goes from a prompt to a scoreboard."""

import os

import nbformat
import pytest
from nbclient import NotebookClient

from tests.conftest import ROOT


@pytest.fixture
def notebook():
    return nbformat.read(ROOT / "docs" / "scoreboard.ipynb", as_version=4)


def test_it_is_stored_without_outputs(notebook):
    nbformat.validate(notebook)
    for cell in notebook.cells:
        assert not cell.get("outputs")
        assert cell.get("execution_count") is None


@pytest.mark.slow
@pytest.mark.demo
def test_it_runs_in_a_real_kernel(notebook, tmp_path):
    environment = os.environ | {"PYTHONPATH": str(ROOT), "IPYTHONDIR": str(tmp_path / "ipython")}
    NotebookClient(notebook).execute(cwd=tmp_path, env=environment)

    def shown_by(code):
        (cell,) = (cell for cell in notebook.cells if cell.get("outputs") and code in cell.source)
        return cell.outputs[-1]

    assert "lens/lattice/layout.js" in shown_by("trace = tracing.record(").data["text/html"]
    assert shown_by("tracing.check(").text.startswith("Identical")
    scoreboard = shown_by("tracing.scoreboard(").data["text/html"]
    figure = shown_by("tracing.figures(").data["application/vnd.plotly.v1+json"]
    for name in ("DFlash2", "DSpark", "Copy"):
        assert f"<td>{name}</td>" in scoreboard
        assert name in str(figure)
    assert figure["data"]
