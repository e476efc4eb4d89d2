"""The calls that read a prompt file or a log, show what it holds, and then run or replay it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from dflash2.errors import UserError
from dflash2.settings import SAMPLING
from tracing.figures.preview import preview as preview_blocks
from tracing.figures.view import ViewModel
from tracing.format.trace import Trace, content_hash
from tracing.request.options import Options
from tracing.request.prompt_files import PromptFile, open_prompts
from tracing.request.request import Request
from tracing.runner.asking import notices_of, overridden
from tracing.runner.batch import job_mark, run_batch
from tracing.runner.preflight import gathered
from tracing.runner.replay_log import replay_log
from tracing.store import library
from tracing.store.folder import OtherSettings, add_to_header
from tracing.tables.trace_set import open_set
from tracing.ui import form
from tracing.ui.calls.files import uploaded
from tracing.ui.calls.work import check_owner, in_the_trace, result_of, start
from tracing.ui.jobs import Job
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Workspace

FolderJob = Callable[..., Iterator[tuple[Path, Trace]]]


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
    mark = job_mark(file.requests, options)
    return _start_set(own, run_batch, file.requests, options, settings, mark, name)


def replay_file(
    own: Workspace, name: str, settings: form.Values, override: bool = False
) -> ViewModel | None:
    requests = _waiting(own, name).to_replay(lambda notice: None)  # the preview has them
    options = _options(own, settings, override)
    answers = [request.logged.message.model_dump() for request in requests if request.logged]
    mark = content_hash(job_mark(requests, options), answers)[:8]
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

    def run_into(folder: Path, job: Job) -> str:
        left_out: list[str] = []
        count, last = 0, None

        batch = folder_job(
            requests,
            options,
            folder,
            left_out.append,
            in_the_trace,
            job.progress,
            lambda _: job.stopped,
            name,
        )
        try:
            for _, trace in batch:
                count, last = count + 1, trace
        finally:
            if count:
                add_to_header(folder, result_of(open_set(folder)) | {"form": dict(settings)})
                job.address = {"view": "set", "run": library.runs_in(folder)[0].id}
        if last and last.status == "failed":
            raise UserError(f"Trace {count} failed; all so far are saved. {last.run.error}")
        if job.stopped:
            left_out.append("It was stopped; run the same file again to go on.")
        elif own.prompt_file is file:
            own.prompt_file = None
        outcome = " ".join([f"{count} traces are saved as “{name}”.", *left_out])
        if left_out:
            raise UserError(outcome)
        return outcome

    def work(job: Job) -> str:
        for begun in (run.path for run in library.saved_runs() if mark in run.path.name):
            with suppress(OtherSettings):  # the same names, but other weights: so a new run
                return run_into(begun, job)
        with library.new_folder(f"{Path(name).stem[:28]} {mark}") as folder:
            return run_into(folder, job)

    return start(own, work, mark)


CALLS = (read_file, close_file, preview, run_file, replay_file)
