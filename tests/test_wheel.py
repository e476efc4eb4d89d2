import subprocess
import sys
import zipfile

from tests.conftest import ROOT


def test_the_wheel_works_outside_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = tmp_path.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(tmp_path / "site")
    code = """
from pathlib import Path
from tracing.cli.main import main
from tracing.bundled.assets import asset
from tracing.bundled.gallery import EXAMPLES
from tracing.runs import library
assert asset().resolve().is_relative_to(Path.cwd().resolve())
assert len(list(asset("drafters").glob("*/model.safetensors"))) == 3
assert [run.traces for run in library.workload() if run.settings["costs"]] == [12, 12, 12]
assert any(asset("examples", "workload", "lattices").iterdir())
main(["export", str(EXAMPLES[0].path), "--out", "x.html"])
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path / "site", check=True)
    assert "lens/lattice/layout.js" in (tmp_path / "site" / "x.html").read_text(encoding="utf-8")
