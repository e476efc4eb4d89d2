"""The calls that read a prompt file or a log, show what it holds, and then run or replay it."""

from collections.abc import Sequence
from dataclasses import replace

from dflash2.errors import UserError
from dflash2.settings import SAMPLING
from tracing.engines.asking import notices_of, overridden
from tracing.engines.preflight import gathered
from tracing.features.record import FolderJob, SavedSet, record_set, replay_log, run_in_library
from tracing.features.record.preview import preview as preview_blocks
from tracing.report.view import ViewModel
from tracing.request.options import Options
from tracing.request.prompt_files import PromptFile, open_prompts
from tracing.request.request import Request
from tracing.runs import library
from tracing.runs.sameness import log_mark, set_mark
from tracing.ui import form
from tracing.ui.calls.files import uploaded
from tracing.ui.calls.work import check_owner, start
from tracing.ui.jobs import Job
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Workspace


def read_file(own: Workspace, path: str) -> None:
    """It waits with the person until it is run or closed, so a reload finds it."""
    with uploaded(own, [path]) as (copy,):
        check_owner(own)
        own.prompt_file = None
        own.prompt_file = open_prompts(copy)


def close_file(own: Workspace) -> None:
    own.prompt_file = None


def preview(own: Workspace, settings: form.Values, override: bool = False) -> ViewModel | None:
    if (file := own.prompt_file) is None:
        return None
    try:
        options, problems = _options(own, settings, override), []
    except UserError as error:
        options, problems = own.site.options, [error.message]
    each = gathered(notices_of(one) + overridden(one, options) for one in file.requests)
    notices = list(map(for_the_page, [*problems, *each, *file.notices]))
    return {
        "name": file.name,
        "requests": len(file.requests),
        "answers": len(file.answered()),
        "ownOptions": any(request.options for request in file.requests),
        "blocks": preview_blocks(file.requests, notices),
    }


def run_file(
    own: Workspace, name: str, settings: form.Values, override: bool = False
) -> ViewModel | None:
    file, options = _waiting(own, name), _options(own, settings, override)
    mark = set_mark(file.requests, options)
    return _start_set(own, record_set, file.requests, options, settings, mark, name)


def replay_file(
    own: Workspace, name: str, settings: form.Values, override: bool = False
) -> ViewModel | None:
    requests = _waiting(own, name).to_replay(lambda notice: None)  # the preview has them
    options = _options(own, settings, override)
    mark = log_mark(requests, options)
    return _start_set(own, replay_log, requests, options, settings, mark, name)


def _waiting(own: Workspace, name: str) -> PromptFile:
    check_owner(own)
    if own.prompt_file is None or own.prompt_file.name != name:
        raise UserError(f"{name} is no longer open. Choose it again.")
    return own.prompt_file


def _options(own: Workspace, settings: form.Values, override: bool) -> Options:
    options = form.options(own.site, settings)
    return replace(options, chosen=options.chosen.union(SAMPLING)) if override else options


def _start_set(
    own: Workspace,
    folder_job: FolderJob,
    requests: Sequence[Request],
    options: Options,
    settings: form.Values,
    mark: str,
    name: str,
) -> ViewModel | None:
    file = own.prompt_file

    def work(job: Job) -> str:
        noted = {"form": dict(settings)}
        saved = run_in_library(
            folder_job, requests, options, job.listener(), mark=mark, name=name, noted=noted
        )
        if saved.status == "complete" and own.prompt_file is file:
            own.prompt_file = None
        return _outcome(job, saved)

    return start(own, work, mark, name)


def _outcome(job: Job, saved: SavedSet) -> str:
    """Send the page to the run, and say what was saved. A set that is not whole is an error."""
    if not saved.paths:
        return "Stopped."
    (run,) = library.runs_in(saved.folder)
    job.address = {"view": "set", "run": run.id}
    if saved.error is not None:
        raise saved.error
    shortfalls = list(saved.left_out)
    if saved.status == "cancelled":
        shortfalls.append("It was stopped; run the same file again to go on.")
    outcome = " ".join(
        [f"{len(saved.paths)} traces are saved as “{run.name}”.", *shortfalls, *job.notices]
    )
    if shortfalls:
        raise UserError(outcome)
    return outcome


CALLS = (read_file, close_file, preview, run_file, replay_file)
