"""The calls that show what an opened prompt file or log holds, and then run or replay it."""

from collections.abc import Sequence
from dataclasses import replace

from dflash2.advice import join_advice
from dflash2.english import counted
from dflash2.errors import UserError
from dflash2.settings import SAMPLING
from tracing.engines.asking import notices_of, override_notices
from tracing.engines.preflight import notice_lines
from tracing.features.record import FolderJob, SavedSet, record_set, replay_log, run_in_library
from tracing.features.record.preview import preview_blocks, suits_replay
from tracing.report.view import ViewModel
from tracing.request.options import Options
from tracing.request.prompt_files import PromptFile
from tracing.request.request import Request
from tracing.runs import library
from tracing.runs.sameness import log_mark, prompt_set_mark
from tracing.ui import form
from tracing.ui.calls.work import check_owner, start
from tracing.ui.jobs import Job
from tracing.ui.workspace import Workspace


def close_file(workspace: Workspace) -> None:
    workspace.waiting_file = None


def preview(
    workspace: Workspace, settings: form.Values, override: bool = False
) -> ViewModel | None:
    """What the waiting file holds, and the notices that running it would give."""
    waiting = workspace.waiting_file
    if waiting is None:
        return None
    file = waiting.prompts
    problems = []
    try:
        options = _options(workspace, settings, override)
    except UserError as error:
        options = workspace.site.options
        problems.append(error.message)
    of_requests = notice_lines(
        notices_of(request) + override_notices(request, options) for request in file.requests
    )
    notices = workspace.worded([*problems, *of_requests, *file.notices])
    return {
        "name": file.name,
        "requests": len(file.requests),
        "answers": file.count_answers(),
        "areReferences": not any(request.answer_places() for request in file.requests),
        "suitsReplay": suits_replay(file),
        "counters": waiting.counters,
        "ownOptions": any(request.options for request in file.requests),
        "blocks": preview_blocks(file.requests, notices),
    }


def replay_models(workspace: Workspace, settings: form.Values) -> ViewModel:
    """The target and the drafter that a log would be replayed with, and the changed settings."""
    check_owner(workspace)
    options = form.options(workspace.site, settings)
    models = options.models
    return {
        "target": models.target,
        "drafter": None if models.drafter.lower() == "none" else models.drafter,
        "changed": form.changes_to_a_replay(options),
    }


def run_file(
    workspace: Workspace, name: str, settings: form.Values, override: bool = False
) -> ViewModel | None:
    """Start answering the waiting file's prompts."""
    file = _waiting_file(workspace, name)
    options = _options(workspace, settings, override)
    mark = prompt_set_mark(file.requests, options)
    return _start_set(workspace, record_set, file.requests, options, settings, mark, name)


def replay_file(
    workspace: Workspace, name: str, settings: form.Values, override: bool = False
) -> ViewModel | None:
    """Start drafting along the waiting file's logged answers."""
    requests = _waiting_file(workspace, name).to_replay(lambda notice: None)  # the preview has them
    options = _options(workspace, settings, override)
    mark = log_mark(requests, options)
    return _start_set(workspace, replay_log, requests, options, settings, mark, name)


def _waiting_file(workspace: Workspace, name: str) -> PromptFile:
    check_owner(workspace)
    waiting = workspace.waiting_file
    if waiting is None or waiting.prompts.name != name:
        raise UserError(f"{name} is no longer open. Choose it again.")
    return waiting.prompts


def _options(workspace: Workspace, settings: form.Values, override: bool) -> Options:
    """The form's options. With `override`, its sampling settings win over each request's own."""
    options = form.options(workspace.site, settings)
    return replace(options, chosen=options.chosen.union(SAMPLING)) if override else options


def _start_set(
    workspace: Workspace,
    folder_job: FolderJob,
    requests: Sequence[Request],
    options: Options,
    settings: form.Values,
    mark: str,
    name: str,
) -> ViewModel | None:
    """Start a job that fills a folder of the library. A folder with the same `mark` resumes."""
    file = workspace.waiting_file

    def work(job: Job) -> str:
        noted = {"form": dict(settings)}
        saved = run_in_library(
            folder_job, requests, options, job.listener(), mark=mark, name=name, noted=noted
        )
        if saved.status == "complete" and workspace.waiting_file is file:
            workspace.waiting_file = None
        return _outcome(job, saved)

    return start(workspace, work, mark, name)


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
        shortfalls.append("It was stopped. Run the same file again to go on.")
    summary = f"Saved {counted(len(saved.paths), 'answer')} as “{run.name}”."
    outcome = join_advice(" ", [summary, *shortfalls, *job.notices])
    if shortfalls:
        raise UserError(outcome)
    return outcome


CALLS = (close_file, preview, replay_models, run_file, replay_file)
