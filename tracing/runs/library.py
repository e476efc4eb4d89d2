"""The library of runs. A run is a folder of traces, and listing it opens none of them."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import AwareDatetime, BaseModel, ValidationError

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.bundled.gallery import EXAMPLES
from tracing.format.files import Sources, folders_in, load, trace_files, traces_in
from tracing.format.trace import Trace, content_hash
from tracing.runs.folder import (
    add_to_header,
    id_by_name,
    locked,
    read_header,
    result_of,
    trace_settings,
    write_header,
)
from tracing.runs.tables import cache
from tracing.runs.tables.trace_set import open_set

COLUMNS = (
    "id",
    "name",
    "created",
    "traces",
    "target",
    "drafter",
    "path",
    "settings",
    "acceptance_length",
)
_TIME = "%Y-%m-%d_%H.%M.%S"


@dataclass(frozen=True)
class SavedRun:
    id: str  # stays the same when the folder is renamed or moved, if it has a header
    name: str
    path: Path
    traces: int
    created: datetime | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # empty if it has no header

    @property
    def acceptance_length(self) -> float | None:
        """Its pooled tokens a step; None unless the header has that for the traces it now holds."""
        result = self.settings.get("result")
        if isinstance(result, dict) and result.get("traces") == self.traces:
            return result.get("acceptance_length")
        return None

    def row(self) -> dict[str, Any]:
        """Its value in each of `COLUMNS`."""
        return {
            "id": self.id,
            "name": self.name,
            "created": self.created and self.created.isoformat(timespec="seconds"),
            "traces": self.traces,
            "target": self.model("target"),
            "drafter": self.model("drafter"),
            "path": str(self.path),
            "settings": self.settings,
            "acceptance_length": self.acceptance_length,
        }

    def model(self, role: str) -> str | None:
        """The name of its `target` or `drafter`; None if the header does not say."""
        if role not in self.settings:
            return None
        model = self.settings[role]
        return str(model.get("name") if isinstance(model, dict) else model or "none")


class _About(BaseModel):
    id: str
    name: str
    created: AwareDatetime


def home() -> Path:
    return Path(os.environ.get("DFLASH2_LENS_HOME") or platformdirs.user_data_dir("dflash2-lens"))


def runs_folder() -> Path:
    return home() / "runs"


def saved_runs(*others: Path) -> list[SavedRun]:
    """The library's own, and those in other folders. Newest first."""
    return runs_in(*filter(Path.is_dir, [runs_folder()]), *others)


def runs_in(*folders: Path) -> list[SavedRun]:
    """Each folder is a run, or holds runs. Newest first."""
    places = [run for one in folders for run in ([one] if traces_in(one) else folders_in(one))]
    found: dict[str, SavedRun] = {}
    for folder in dict.fromkeys(place.resolve() for place in places):
        if traces := len(traces_in(folder)):
            run = _described(folder, traces)
            if run.id in found:  # a copy
                run = replace(run, id=content_hash(str(folder))[:8])
            found[run.id] = run
    return sorted(found.values(), key=lambda run: (run.created, run.path), reverse=True)


def examples() -> list[SavedRun]:
    return [SavedRun(f"example-{one.name}", one.title, one.path, 1) for one in EXAMPLES]


def find(run_id: str, *others: Path) -> SavedRun | None:
    return next((run for run in (*examples(), *saved_runs(*others)) if run.id == run_id), None)


def path_of(item: str | Path) -> Path:
    """A path, or else the place of the run with this id."""
    run = None if Path(item).exists() else find(str(item))
    return run.path if run else Path(item)


def resolved(sources: Sources) -> list[Trace | Path]:
    items = [sources] if isinstance(sources, Trace | str | Path) else sources
    return [item if isinstance(item, Trace) else path_of(item) for item in items]


def one_trace(source: Trace | str | Path) -> Trace:
    """The trace that a file, a folder or a run's id stands for. Several are refused."""
    if isinstance(source, Trace):
        return source
    first, *others = trace_files([path_of(source)])
    if others:
        raise UserError(f"{source} holds {1 + len(others)} traces. Give one of them.")
    return load(first)


@contextmanager
def new_folder(title: str) -> Iterator[Path]:
    """A new folder in the library, named to sort by time. It goes again if it stays empty."""
    words = slug(title)
    for number in count(1):
        folder = runs_folder() / f"{time.strftime(_TIME)}_{words}{f'-{number}' * (number > 1)}"
        try:
            folder.mkdir(parents=True)
            break
        except OSError as error:
            if not folder.exists():
                raise UserError(f"{folder} cannot be written: {error.strerror}.") from None
    try:
        yield folder
    finally:
        if not traces_in(folder):
            shutil.rmtree(folder, ignore_errors=True)


def save(trace: Trace, name: str, run_id: str | None = None, **noted: Any) -> Path:
    """As a run of its own. `noted` goes into its header."""
    with new_folder(name) as folder:
        settings = trace_settings(trace) | result_of(open_set(trace)) | noted
        write_header(folder, settings, short_name(name), run_id)
        return trace.save(folder / "0000.json.gz")


def short_name(text: str) -> str:
    return " ".join(text[:400].split())[:80]


def slug(title: str) -> str:
    """For the name of a file or a folder."""
    return "-".join(re.findall(r"[^\W_]+", title[:400].lower()))[:40].strip("-") or "run"


def add_files(files: Sequence[Path]) -> Path:
    """Copies of some traces as a run, unless the library has them already."""
    digest = content_hash([(file.name, _digest(file)) for file in files])
    for run in saved_runs():
        if run.settings.get("uploaded") == digest and run.traces == len(files):
            return run.path
    first = _first_that_opens(files)
    name = files[0].name + f" and {len(files) - 1} more" * (len(files) > 1)
    with new_folder(name) as folder:
        write_header(folder, trace_settings(first) | {"uploaded": digest}, name)
        for number, file in enumerate(files):
            with atomic.replacing(folder / f"{number:04}_{_trace_name(file)}") as copy:
                shutil.copyfile(file, copy)
        add_to_header(folder, result_of(open_set(folder)))
    return folder


def delete(run: SavedRun) -> None:
    if run.path.parent != runs_folder().resolve():
        raise UserError(f"{run.name} is not in the library's own folder, so it is left alone.")
    with locked(run.path):
        cache.forget(run.path)
        shutil.rmtree(run.path, ignore_errors=True)
    if run.path.exists() and traces_in(run.path):
        raise UserError(f"{run.path} could not be deleted. Check its permissions.")


def _first_that_opens(files: Sequence[Path]) -> Trace:
    problems = []
    for file in files:
        try:
            return load(file)
        except UserError as error:
            problems.append(error)
    raise problems[0]


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _trace_name(file: Path) -> str:
    return file.name[-60:] + ".json" * (not file.name.lower().endswith((".json", ".json.gz")))


def _described(folder: Path, traces: int) -> SavedRun:
    settings = read_header(folder) or {}
    try:
        about = dict(_About.model_validate(settings.pop("run", None)))
    except ValidationError:  # it is from before runs had ids, or was put together by hand
        name, created = folder.name, datetime.fromtimestamp(folder.stat().st_mtime)
        with suppress(ValueError):
            created, name = datetime.strptime(name[:19], _TIME), name[20:] or name
        about = {"id": id_by_name(folder), "name": name, "created": created.astimezone()}
    return SavedRun(**about, path=folder, traces=traces, settings=settings)
