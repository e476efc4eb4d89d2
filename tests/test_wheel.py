import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from tests.conftest import ROOT

# The program uses none of their types, and reading them would take mypy a minute.
SKIP_LARGE_LIBRARIES = """
[mypy]
[mypy-transformers.*,huggingface_hub.*,accelerate.*,kernels.*,rich.*,httpx.*]
follow_imports = skip
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked as pip would install it."""
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder],
        cwd=ROOT,
        check=True,
    )
    (wheel,) = folder.glob("*.whl")
    zipfile.ZipFile(wheel).extractall(folder / "site")
    return folder / "site"


def test_the_wheel_works_outside_the_checkout(site):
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
    subprocess.run([sys.executable, "-c", code], cwd=site, check=True)
    assert "lens/lattice/layout.js" in (site / "x.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "name", ["dflash2/py.typed", "tracing/py.typed", "tracing/api/__init__.pyi"]
)
def test_the_wheel_is_marked_as_typed(site, name):
    assert (site / name).is_file()


@pytest.mark.slow
def test_mypy_finds_the_mistakes_in_a_users_program_and_no_others(site, tmp_path):
    script = shutil.copy(ROOT / "tests" / "api" / "users_script.py", tmp_path / "program.py")
    (tmp_path / "mypy.ini").write_text(SKIP_LARGE_LIBRARIES)
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--strict", "program.py"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(site)},
        capture_output=True,
        text=True,
    )
    faulty = {int(line) for line in re.findall(r"^program.py:(\d+): error", checked.stdout, re.M)}
    lines = enumerate(script.read_text().splitlines(), 1)
    assert faulty == {number for number, line in lines if line.endswith("# wrong")}, checked.stdout
