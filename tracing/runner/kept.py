"""The owner's runs on disk: one folder a run or prompt set."""

import os
import re
import shutil
import time
from pathlib import Path

import platformdirs

from dflash2.errors import UserError
from tracing.format.trace import content_hash


def home() -> Path:
    return Path(os.environ.get("DFLASH2_LENS_HOME") or platformdirs.user_data_dir("dflash2-lens"))


def new_folder(title: str) -> Path:
    """A free name that sorts by time. The folder appears when its first trace is saved."""
    words = "-".join(re.findall(r"[^\W_]+", title.lower()))[:40].strip("-") or "run"
    folder = first = home() / "runs" / f"{time.strftime('%Y-%m-%d_%H.%M.%S')}_{words}"
    count = 1
    while folder.exists():
        count += 1
        folder = first.with_name(f"{first.name}-{count}")
    return folder


def names() -> list[str]:
    """Newest first."""
    found = {path.parent.name for path in (home() / "runs").glob("*/*.json*")}
    return sorted(found, reverse=True)


def folder_of(name: str) -> Path:
    if name not in names():
        raise UserError("That kept run is gone. Choose another.")
    return home() / "runs" / name


def delete(name: str) -> None:
    shutil.rmtree(folder_of(name))


def benchmark_file(out: Path) -> Path:
    """Where a copy of a benchmark's results goes, for the app to find."""
    place = out.resolve()
    return home() / "benchmarks" / f"{place.name}-{content_hash(str(place))[:6]}.json"


def benchmarks() -> dict[str, Path]:
    """Newest first."""
    paths = (home() / "benchmarks").glob("*.json")
    return {path.stem: path for path in sorted(paths, key=lambda path: -path.stat().st_mtime)}
