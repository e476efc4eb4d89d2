import gzip
import json
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import tracing
from tests.released.commands import training_in_float32, working_in
from tests.released.make import files, pins
from tests.released.releases import ROOT, TINY_TARGET, Release


def check_is_running(commit):
    """Refuse to go on unless the code that has been imported is the commit's."""
    if Path(tracing.__file__).parents[1] != ROOT:
        sys.exit(f"Another checkout's code was imported. Set PYTHONPATH={ROOT}.")
    product = ["app.py", "assets", "dflash2", "tracing"]
    if subprocess.run(["git", "diff", "--quiet", commit, "--", *product], cwd=ROOT).returncode:
        sys.exit(f"This checkout's code is not that of {commit}.")


def write_files(release):
    with tempfile.TemporaryDirectory() as folder, working_in(folder):
        shutil.copytree(TINY_TARGET, "target")
        with training_in_float32():
            files.write_all()
        shutil.copytree(folder, release.files, ignore=shutil.ignore_patterns("target", "uploads"))


@contextmanager
def in_a_copy(release):
    with tempfile.TemporaryDirectory() as folder:
        release.unpack(Path(folder))
        with working_in(folder):
            yield


def write_pins(release):
    with in_a_copy(release):
        figures = json.dumps(pins.figures())
    (release.folder / "figures.json.gz").write_bytes(gzip.compress(figures.encode(), mtime=0))
    with in_a_copy(release):
        surface = json.dumps(pins.surface(), indent=1)
    one_line_an_entry = re.sub(r"\n {3,}", " ", surface)
    (release.folder / "surface.json").write_text(one_line_an_entry + "\n")


if __name__ == "__main__":
    new_release = Release(sys.argv[1])
    check_is_running(new_release.name)
    new_release.folder.mkdir()
    write_files(new_release)
    write_pins(new_release)
