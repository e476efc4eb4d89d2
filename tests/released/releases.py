"""The releases, and what is kept of each: its surface, its figures and files that it wrote."""

import gzip
import hashlib
import json
import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# No release writes a target, so all share the first one's.
TINY_TARGET = HERE / "35d8de0" / "files" / "target"


@dataclass(frozen=True)
class Release:
    name: str

    def __str__(self):
        return self.name

    @property
    def folder(self):
        return HERE / self.name

    @property
    def files(self):
        return self.folder / "files"

    @cached_property
    def surface(self):
        return json.loads((self.folder / "surface.json").read_bytes())

    @cached_property
    def figures(self):
        return json.loads(gzip.decompress((self.folder / "figures.json.gz").read_bytes()))

    def as_released(self, path):
        """Return a path from the root, or the release's copy if the file was replaced since."""
        copy = self.folder / "replaced" / path
        return str(copy) if copy.exists() else path

    def unpack(self, folder):
        """Copy the release's files into a folder, as if they had been written there."""
        shutil.copytree(TINY_TARGET, folder / "target")
        shutil.copytree(self.files, folder, dirs_exist_ok=True)
        # A file of lattices is named after the place of its trace's folder, which has just moved.
        place = json.dumps([str(folder.resolve() / "whole-tagged-set")])
        prefix = hashlib.sha256(place.encode()).hexdigest()[:16]
        for path in list(folder.glob("cache/tables/*.lattices.parquet")):
            path.rename(path.with_name(prefix + path.name[len(prefix) :]))


RELEASES = (Release("35d8de0"), Release("510316f"))
NEWEST = RELEASES[-1]


def releases_with(pattern):
    """Return the releases that stored a file or folder that matches a glob pattern."""
    matching = [release for release in RELEASES if any(release.files.glob(pattern))]
    assert matching, f"No release stored {pattern}."
    return matching


def for_releases_with(pattern):
    """Run a test once for each of those, as its `release`."""
    return pytest.mark.parametrize("release", releases_with(pattern), ids=str)


for_every_release = pytest.mark.parametrize("release", RELEASES, ids=str)


def assert_holds(now, then, place=()):
    """Check that a JSON value has all that a released one had. It may have more keys."""
    if isinstance(then, dict):
        assert then.keys() <= now.keys(), place
        for key in then:
            assert_holds(now[key], then[key], (*place, key))
    elif isinstance(then, list):
        assert len(now) == len(then), place
        for index in range(len(then)):
            assert_holds(now[index], then[index], (*place, index))
    elif isinstance(then, float):
        assert now == pytest.approx(then, nan_ok=True), place
    else:
        assert now == then, place
