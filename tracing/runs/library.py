"""The library of runs. A run is a folder of traces, and listing it opens none of them."""

import hashlib
import os
import re
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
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
from tracing.bundled.workload import WORKLOAD
from tracing.format.files import Sources, folders_in, load, trace_files, traces_in
from tracing.format.trace import OWN_METHOD, Trace, content_hash
from tracing.kinds.contents import Kind
from tracing.kinds.refusals import wanting
from tracing.request.method_again import MethodState
from tracing.runs.folder import (
    add_to_header,
    id_by_name,
    locked,
    read_header,
    result_entry,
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
    "estimate",
)
_TIME = "%Y-%m-%d_%H.%M.%S"  # how a folder's name begins
_TIME_LENGTH = len("2000-01-01_00.00.00")
_TITLE_READ = 400  # a title may be a whole prompt, of which only so many characters are read
_NAME_LENGTH = 80
_SLUG_LENGTH = 40
_FILE_NAME_LENGTH = 60  # of an added file's name, the end is kept

_UNFINISHED_MARKS = {"cancelled": "stopped early", "failed": "failed", "unfinished": "unfinished"}


@dataclass(frozen=True)
class SavedRun:
    """A run on disk, as its folder and its header describe it."""

    id: str  # stays the same when the folder is renamed or moved, if it has a header
    name: str
    path: Path
    traces: int
    created: datetime | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # empty if it has no header

    @property
    def acceptance_length(self) -> float | None:
        """The run's pooled tokens a step; None unless its header has that for these traces."""
        result = self.settings.get("result")
        if isinstance(result, dict) and result.get("traces") == self.traces:
            return result.get("acceptance_length")
        return None

    @property
    def estimate(self) -> bool:
        """Whether that figure is an estimate. An earlier release's header of a replay has one."""
        if self.acceptance_length is None:
            return False
        return bool(self.settings["result"].get("estimate", self.settings.get("kind") == "replay"))

    @property
    def status(self) -> str:
        """How its job ended: `complete`, `cancelled` or `failed`, or `unfinished` if it has not.

        It is empty if the header does not say, as in a set that an earlier release saved.
        """
        return str(self.settings.get("status", ""))

    @property
    def unfinished_mark(self) -> str:
        """The words that mark it in a list if its job did not finish, and else an empty text."""
        return _UNFINISHED_MARKS.get(self.status, "")

    def row(self) -> dict[str, Any]:
        """The run's value in each of `COLUMNS`."""
        return {
            "id": self.id,
            "name": self.name,
            "created": self.created.isoformat(timespec="seconds") if self.created else None,
            "traces": self.traces,
            "target": self.model("target"),
            "drafter": self.model("drafter"),
            "path": str(self.path),
            "settings": self.settings,
            "acceptance_length": self.acceptance_length,
            "estimate": self.estimate,
        }

    def model(self, role: str) -> str | None:
        """The name of its `target` or `drafter`; None if the header does not say."""
        if role not in self.settings:
            return None
        model = self.settings[role]
        if isinstance(model, dict):
            return str(model.get("name"))
        return str(model or "none")

    @property
    def method_state(self) -> MethodState | None:
        """The hash and the settings of the user's own method. None for any other drafter."""
        drafter = self.settings.get("drafter")
        if self.settings.get("method") != OWN_METHOD or not isinstance(drafter, dict):
            return None
        settings = self.settings.get("drafter_settings")  # a header may hold anything
        source_hash = str(drafter.get("hash") or "") or None
        return MethodState(source_hash, settings if isinstance(settings, dict) else {})


class _Identity(BaseModel):
    """What a header holds under `run`."""

    id: str
    name: str
    created: AwareDatetime


def home() -> Path:
    """The folder for all that the program keeps for its user."""
    return Path(os.environ.get("DFLASH2_LENS_HOME") or platformdirs.user_data_dir("dflash2-lens"))


def runs_folder() -> Path:
    return home() / "runs"


def saved_runs(*others: Path) -> list[SavedRun]:
    """The runs in the library and in some other folders, newest first."""
    if runs_folder().is_dir():
        return runs_in(runs_folder(), *others)
    return runs_in(*others)


def runs_in(*folders: Path) -> list[SavedRun]:
    """The runs in some folders, newest first. Each folder is a run, or holds runs."""
    places = []
    for folder in folders:
        if folder.is_file():
            with wanting(Kind.TRACES, [folder]):
                raise UserError(f"{folder} is a file, not a folder of runs.")
        if traces_in(folder):
            places.append(folder)
        else:
            places += folders_in(folder)
    runs_by_id: dict[str, SavedRun] = {}
    for folder in dict.fromkeys(place.resolve() for place in places):
        trace_count = len(traces_in(folder))
        if not trace_count:
            continue
        run = _described(folder, trace_count)
        if run.id in runs_by_id:  # a copy of another run's folder needs an id of its own
            run = replace(run, id=content_hash(str(folder))[:8])
        runs_by_id[run.id] = run
    return sorted(runs_by_id.values(), key=lambda run: (run.created, run.path), reverse=True)


def examples() -> list[SavedRun]:
    """The bundled examples, each as a run of one trace."""
    return [
        SavedRun(f"example-{example.name}", example.title, example.path, traces=1)
        for example in EXAMPLES
    ]


def workload() -> list[SavedRun]:
    """The runs of the bundled workload, with the one that the others are measured against first."""
    runs = []
    for bundled in WORKLOAD:
        run = _described(bundled.path, len(traces_in(bundled.path)))
        runs.append(replace(run, id=bundled.id, name=bundled.title, created=None))
    return runs


def find(run_id: str, *others: Path) -> SavedRun | None:
    """The run with this id, among the bundled ones, in the library or in some other folders."""
    runs = (*examples(), *workload(), *saved_runs(*others))
    return next((run for run in runs if run.id == run_id), None)


def path_of(item: str | Path) -> Path:
    """A path, or else the place of the run with this id."""
    run = None if Path(item).exists() else find(str(item))
    return run.path if run else Path(item)


def resolved(sources: Sources) -> list[Trace | Path]:
    """The sources as a list of traces and paths, with each run's id turned into its path."""
    if isinstance(sources, Trace | str | Path):
        sources = [sources]
    return [source if isinstance(source, Trace) else path_of(source) for source in sources]


def one_trace(source: Trace | str | Path) -> Trace:
    """The trace that a file, a folder or a run's id stands for. Several are refused."""
    if isinstance(source, Trace):
        return source
    path = path_of(source)
    with wanting(Kind.TRACES, [path]):
        first, *others = trace_files([path])
        if others:
            raise UserError(f"{source} holds {1 + len(others)} traces. Give one of them.")
        return load(first)


@contextmanager
def new_folder(title: str) -> Iterator[Path]:
    """A new folder in the library, named to sort by time. It goes again if it stays empty."""
    words = slug(title)
    for number in count(1):
        name = f"{time.strftime(_TIME)}_{words}"
        if number > 1:
            name += f"-{number}"
        folder = runs_folder() / name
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
    """Save a trace in the library as a run of its own, and return its file.

    `noted` goes into the run's header.
    """
    with new_folder(name) as folder:
        settings = trace_settings(trace) | result_entry(open_set(trace)) | noted
        write_header(folder, settings, short_name(name), run_id)
        return trace.save(folder / "0000.json.gz")


def short_name(text: str) -> str:
    """The start of a text on one line, as a run's name."""
    return " ".join(text[:_TITLE_READ].split())[:_NAME_LENGTH]


def slug(title: str) -> str:
    """A title's first words joined by hyphens, for the name of a file or a folder."""
    words = re.findall(r"[^\W_]+", title[:_TITLE_READ].lower())
    return "-".join(words)[:_SLUG_LENGTH].strip("-") or "run"


def add_files(files: Sequence[Path]) -> Path:
    """Copy some traces into the library as a run, unless it has them, and return its folder."""
    digest = content_hash([(file.name, _digest(file)) for file in files])
    for run in saved_runs():
        if run.settings.get("uploaded") == digest and run.traces == len(files):
            return run.path
    with wanting(Kind.TRACES, files):
        settings = trace_settings(_first_that_opens(files))  # the trace itself is not kept
    name = files[0].name
    if len(files) > 1:
        name += f" and {len(files) - 1} more"
    with new_folder(name) as folder:
        write_header(folder, settings | {"uploaded": digest}, name)
        for number, file in enumerate(files):
            with atomic.replacing(folder / f"{number:04}_{_trace_name(file)}") as copy:
                shutil.copyfile(file, copy)
        add_to_header(folder, result_entry(open_set(folder)))
    return folder


def delete(run: SavedRun) -> None:
    """Delete a run of the library, with its cached rows. A run in another folder is refused."""
    if run.path.parent != runs_folder().resolve():
        raise UserError(f"{run.name} is not in the library's own folder, so it is left alone.")
    with locked(run.path):
        cache.forget(run.path)
        shutil.rmtree(run.path, ignore_errors=True)
    if run.path.exists() and traces_in(run.path):
        raise UserError(f"{run.path} could not be deleted. Check its permissions.")


def _first_that_opens(files: Sequence[Path]) -> Trace:
    problems = []  # only the messages: an error would keep its file's content in memory
    for file in files:
        try:
            return load(file)
        except UserError as error:
            problems.append(error.message)
    raise UserError(problems[0])


def _digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _trace_name(file: Path) -> str:
    """The name for a file's copy, which ends as a trace's must."""
    name = file.name[-_FILE_NAME_LENGTH:]
    if not name.lower().endswith((".json", ".json.gz")):
        name += ".json"
    return name


def _described(folder: Path, traces: int) -> SavedRun:
    settings = read_header(folder) or {}
    try:
        identity = _Identity.model_validate(settings.pop("run", None))
    except ValidationError:  # it is from before runs had ids, or was put together by hand
        name, created = _name_and_time(folder)
        return SavedRun(id_by_name(folder), name, folder, traces, created, settings)
    return SavedRun(identity.id, identity.name, folder, traces, identity.created, settings)


def _name_and_time(folder: Path) -> tuple[str, datetime]:
    """A run's name and time from its folder's name, or else that name and the last change."""
    try:
        created = datetime.strptime(folder.name[:_TIME_LENGTH], _TIME)
        name = folder.name[_TIME_LENGTH + 1 :] or folder.name
    except ValueError:
        created = datetime.fromtimestamp(folder.stat().st_mtime)
        name = folder.name
    return name, created.astimezone()
