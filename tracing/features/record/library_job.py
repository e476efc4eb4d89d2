"""Running a prompt file or a log into the library, where the job finds its own folder."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from tracing.engines.listener import Listener
from tracing.features.record.folder_job import Destination, SavedSet
from tracing.request.options import Options
from tracing.request.request import Request
from tracing.runs import library
from tracing.runs.folder import OtherSettings

FolderJob = Callable[[Sequence[Request], Options, Destination, Listener], SavedSet]
_NAME_CHARACTERS = 28  # of the file's name, so that the mark fits in the folder's


def run_in_library(
    job: FolderJob,
    requests: Sequence[Request],
    options: Options,
    listener: Listener,
    *,
    mark: str,
    name: str,
    noted: dict[str, Any],
) -> SavedSet:
    """Resume the run that this same job began, or else start a new one.

    A `mark` only narrows the search: the job itself says whether a folder is its own. No one chose
    that folder, so a run with other tags is left as it is.
    """
    for run in library.saved_runs():
        if mark in run.path.name:
            with suppress(OtherSettings):
                begun = Destination(run.path, name, noted, may_retag=False)
                return job(requests, options, begun, listener)
    with library.new_folder(f"{Path(name).stem[:_NAME_CHARACTERS]} {mark}") as folder:
        return job(requests, options, Destination(folder, name, noted), listener)
