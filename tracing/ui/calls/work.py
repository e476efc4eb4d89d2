"""The calls that start a job, which needs the models, and those that follow or stop one."""

import re
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from dflash2.advice import join_advice
from dflash2.errors import UserError
from dflash2.settings import MAX_BLOCK_SIZE
from tracing.features import doctor, whatif
from tracing.features.record import record, replay_set, replay_text
from tracing.format.failure import raise_if_failed
from tracing.format.trace import Message, Trace, content_hash
from tracing.report.view import ViewModel
from tracing.request.loading_again import QUANTIZATION_ARGUMENT
from tracing.request.models import DRAFTER_OPTIONS, LOADING
from tracing.request.request import EMPTY_PROMPT, Request
from tracing.runs import library
from tracing.ui import form
from tracing.ui.jobs import Job
from tracing.ui.site import VISITOR_PROMPT_CHARACTERS
from tracing.ui.workspace import Scope, Workspace

# The fields of the form that say which drafter runs, and how.
DRAFTER_SETTINGS = (*DRAFTER_OPTIONS, "block_size", "selector")
_NUMBER = re.compile(r"[-.\d]{,20}")


def job(workspace: Workspace) -> ViewModel | None:
    """The state of this person's last job."""
    last = workspace.job
    if last is None:
        return None
    last.seen = time.monotonic()

    done = last.done
    text = last.text
    share = last.share
    trace = last.trace  # read once, since the worker may clear it
    place = workspace.queue.place(last)
    if place and workspace.queue.is_occupied:
        text = f"Waiting: you are number {place} in the queue"
    elif trace is not None:
        count = len(trace.output.token_ids)
        text = f"Writing token {count:,}"
        share = count / trace.run.sampling.max_new_tokens
    if done:
        text = last.text
    elif last.stopped:
        text = "Stopping"
    return {
        "id": last.id,
        "run": last.run_id,
        "text": workspace.site.shown(workspace.worded(text)),
        "share": share,
        "busy": not done,
        "stopping": last.stopped,
        "failed": last.failed,
        "place": place,
        "address": last.address,
    }


def stop(workspace: Workspace, id: str) -> ViewModel | None:
    """Stop the person's job if it has this id, and give its state."""
    if workspace.job is not None and workspace.job.id == id:
        workspace.queue.cancel(workspace.job)
    return job(workspace)


def run(
    workspace: Workspace,
    text: str,
    earlier: list[Message],
    settings: form.Values,
    tools: list[dict[str, Any]] | None = None,
) -> ViewModel | None:
    """Start answering a text, which follows the `earlier` turns.

    The system prompt is the form's alone, whatever those turns had. After a tool's result the model
    goes on with no new text.
    """
    if workspace.site.view_only:
        raise UserError("This app only views, so it loads no model.")
    options = form.options(workspace.site, settings)
    request = _request(text, earlier, tools or [])
    asked = [[message.model_dump() for message in request.messages], request.tools]
    if (
        workspace.site.shared
        and _characters_written(workspace, text, earlier, tools, settings)
        > VISITOR_PROMPT_CHARACTERS
    ):
        raise UserError(
            f"Prompts here are capped at {VISITOR_PROMPT_CHARACTERS:,} characters, counting the "
            "conversation so far and the texts in Settings. "
            + ("Press New conversation." if earlier else "Shorten it.")
        )

    def work(job: Job) -> str:
        job.saves_with(partial(_save, workspace, job, name=request.text, form=dict(settings)))
        trace = record(request, options, job.listener(show_steps=True))
        job.save_answer(trace)
        raise_if_failed(trace)
        return ""  # the viewer shows the request's notices from the trace

    return start(workspace, work, asked, settings)


def exchange(workspace: Workspace, run: str) -> ViewModel:
    """What became of the message that a run was to answer, for a conversation to go on from."""
    if maker := workspace.job_making(run):
        return {"state": "stopping" if maker.stopped else "writing"}
    try:
        trace = workspace.scope(run).trace.text
    except UserError:  # the job ended before it had anything to save
        return {"state": "unanswered"}
    if trace.status == "failed" or (trace.status == "cancelled" and not trace.output.text):
        return {"state": "unanswered"}
    return {"state": "answered", "messages": trace.prompt.messages, "answer": trace.output.text}


def _request(text: str, earlier: list[Message], tools: list[dict[str, Any]]) -> Request:
    """The conversation so far, with the text as its next turn and with no system prompt."""
    turns = list(earlier)
    if text.strip():
        turns += Request.of(text).messages
    elif not earlier or earlier[-1].role != "tool":
        raise UserError(EMPTY_PROMPT)
    return Request(tuple(turn for turn in turns if turn.role != "system"), tools=tools)


def replay(workspace: Workspace, scope: str, settings: form.Values) -> ViewModel | None:
    """Start drafting again on a scope's text, with the drafter in Settings."""
    source, changes = experiment(workspace, scope)
    given = form.given(workspace.site, settings)
    changes |= {key: given[key] for key in (*DRAFTER_SETTINGS, "verify")}
    if changes["verify"] is None and any(header.run.verify for header in source.traces.headers):
        changes["verify"] = MAX_BLOCK_SIZE  # None would keep the source's
    changes["dtype"] = None if given["dtype"] == "auto" else given["dtype"]
    if any(header.run.target.quantize != given["quantize"] for header in source.traces.headers):
        changes["quantize"] = given["quantize"]
    return _start_replay(workspace, scope, source, changes)


def apply_fix(workspace: Workspace, scope: str) -> ViewModel | None:
    """Start a replay with the fix that the probe found."""
    source, changes = experiment(workspace, scope)
    fixes = [finding.fix for finding in workspace.experiments(source).probed if finding.fix]
    if not fixes:
        raise UserError("The probe's result is no longer here. Probe again.")
    return _start_replay(workspace, scope, source, changes | fixes[0])


def _start_replay(
    workspace: Workspace, scope: str, source: Scope, changes: dict[str, Any]
) -> ViewModel | None:
    def work(job: Job) -> str:
        with library.new_folder(f"replay {source.name}") as folder:
            replay_set(source.traces, changes, folder, job.listener(), source.name)
        job.address = {"view": "compare", "a": scope, "b": library.runs_in(folder)[0].id}
        return join_advice(" ", ["A is the original run, and B is its replay.", *job.notices])

    return start(workspace, work, scope, changes)


def replay_log(
    workspace: Workspace, prompt: str, answer: str, settings: form.Values
) -> ViewModel | None:
    """Start drafting along one pasted prompt and answer."""
    check_owner(workspace)
    options = form.options(workspace.site, settings)

    def work(job: Job) -> str:
        trace = replay_text(Request.of(prompt), answer, options, job.listener())
        _save(workspace, job, trace, prompt)
        return ""

    return start(workspace, work, prompt, answer, settings)


def probe(workspace: Workspace, scope: str) -> ViewModel | None:
    """Start the doctor's probe of likely fixes."""
    opened, changes = experiment(workspace, scope)

    def work(job: Job) -> str:
        workspace.experiments(opened).probed = doctor.probe(opened.traces, changes, job.progress)
        job.address = place_of(opened)
        return f"The probe of “{opened.name}” is done. Its result is under Doctor."

    return start(workspace, work, scope)


def check(workspace: Workspace, scope: str) -> ViewModel | None:
    """Start checking that a scope's output is what plain decoding gives."""
    opened, changes = experiment(workspace, scope)

    def work(job: Job) -> str:
        workspace.experiments(opened).checked = doctor.check_set(
            opened.traces, changes, job.progress
        )
        job.address = place_of(opened)
        return f"The check of “{opened.name}” is done. Its result is under Doctor."

    return start(workspace, work, scope)


def calibrate(workspace: Workspace, scope: str) -> ViewModel | None:
    """Start timing the target, so that what-if can estimate speed."""
    opened, changes = experiment(workspace, scope)

    def work(job: Job) -> str:
        seconds = whatif.calibrate(opened.traces, changes, job.progress)
        workspace.experiments(opened).verify_seconds = seconds
        job.address = place_of(opened) | {"view": "whatif"}
        return f"What if now estimates speeds for “{opened.name}”."

    return start(workspace, work, scope)


def start(workspace: Workspace, work: Callable[[Job], str], *asked: object) -> ViewModel | None:
    """Queue some work, and give the job's state. `asked` tells a double click from a new job."""
    workspace.start(work, content_hash(work.__qualname__, *asked))
    return job(workspace)


def check_owner(workspace: Workspace) -> None:
    """Refuse unless the page may choose models and start long jobs."""
    if not workspace.site.owner_runs:
        raise UserError("Only the app's owner can start this, and not in an app that only views.")


def _characters_written(
    workspace: Workspace, text: str, earlier: list[Message], tools: object, settings: form.Values
) -> int:
    """How many characters a visitor wrote. The owner's settings and numbers are not counted."""
    written = [text, tools]
    for message in earlier:
        written += message.model_dump().values()
    defaults = form.defaults(workspace.site)
    for name, value in settings.items():
        changed = value != defaults[name] and name != "drafter"
        if changed and isinstance(value, str) and not _NUMBER.fullmatch(value):
            written.append(value)
    return sum(len(str(part)) for part in written if part)


def experiment(workspace: Workspace, scope: str) -> tuple[Scope, dict[str, Any]]:
    """Open a scope for a job of the owner's, and give the options to load its models with.

    What the app was started with carries over, if all the traces name that same target.
    """
    check_owner(workspace)
    opened = workspace.scope(scope)
    models = workspace.site.options.models
    same_target = all(header.run.target.name == models.target for header in opened.traces.headers)
    if same_target and models.engine == "transformers":
        loading = {key: getattr(models, key) for key in LOADING}
        loading["engine_args"] = dict(models.engine_args)
        loading["engine_args"].pop(QUANTIZATION_ARGUMENT, None)  # each trace has its own
        return opened, loading
    return opened, {}


def place_of(scope: Scope) -> dict[str, str | int]:
    """The address in the page that shows a scope."""
    if scope.number is None:
        return {"view": "set", "run": scope.run.id}
    place: dict[str, str | int] = {"view": "inspect", "run": scope.run.id}
    if len(scope.whole) > 1:
        place["trace"] = scope.number + 1
    return place


def _save(workspace: Workspace, job: Job, trace: Trace, name: str, **noted: Any) -> None:
    """Save a job's trace as a run, and send the page to it."""
    workspace.store.save(trace, name, job.run_id, status=trace.status, **noted)
    job.address = {"view": "inspect", "run": job.run_id}


CALLS = (job, stop, run, exchange, replay, apply_fix, replay_log, probe, check, calibrate)
