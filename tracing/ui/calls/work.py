"""The calls that start a job, which needs the models, and those that follow or stop one."""

import re
import time
from collections.abc import Callable
from typing import Any

from dflash2.errors import UserError
from dflash2.settings import MAX_BLOCK_SIZE
from tracing.features.doctor import check_set
from tracing.features.doctor.probing import probe_traces as probing
from tracing.features.record import record, replay_set, replay_text
from tracing.features.whatif import calibration as calibrating
from tracing.format.failure import raise_if_failed
from tracing.format.trace import Message, Trace, content_hash
from tracing.report.view import ViewModel
from tracing.request.models import DRAFTER_OPTIONS, LOADING
from tracing.request.request import EMPTY_PROMPT, Request
from tracing.runs import library
from tracing.ui import form
from tracing.ui.jobs import Job
from tracing.ui.site import VISITOR_PROMPT_CHARACTERS
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Scope, Workspace

DRAFTER = (*DRAFTER_OPTIONS, "block_size", "selector")


def job(own: Workspace) -> ViewModel | None:
    """The state of this person's last job."""
    if (last := own.job) is None:
        return None
    last.seen = time.monotonic()
    done, text, share, trace = last.done, last.text, last.share, last.trace
    if place := own.queue.place(last):
        text = f"Waiting: you are number {place} in the queue"
    elif trace is not None:
        count = len(trace.output.token_ids)
        text, share = f"Writing token {count:,}", count / trace.run.sampling.max_new_tokens
    text = "Stopping" if last.stopped and not done else last.text if done else text
    return {
        "id": last.id,
        "text": for_the_page(text),
        "share": share,
        "busy": not done,
        "stopping": last.stopped,
        "failed": last.failed,
        "place": place,
        "address": last.address,
    }


def stop(own: Workspace, id: str) -> ViewModel | None:
    if own.job is not None and own.job.id == id:
        own.queue.cancel(own.job)
    return job(own)


def run(
    own: Workspace,
    text: str,
    earlier: list[Message],
    settings: form.Values,
    tools: list[dict[str, Any]] | None = None,
) -> ViewModel | None:
    """The system prompt is the form's alone, whatever the `earlier` turns had. After a tool's
    result the model goes on with no new text."""
    if own.site.view_only:
        raise UserError("This app only views, so it loads no model.")
    options = form.options(own.site, settings)
    if not text.strip() and not (earlier and earlier[-1].role == "tool"):
        raise UserError(EMPTY_PROMPT)
    turns = [*earlier, *Request.of(text).messages * bool(text.strip())]
    request = Request(tuple(one for one in turns if one.role != "system"), tools=tools or [])
    asked = [[one.model_dump() for one in request.messages], request.tools]
    if (
        own.site.shared
        and _written(own, text, earlier, tools, settings) > VISITOR_PROMPT_CHARACTERS
    ):
        raise UserError(
            f"Prompts here are capped at {VISITOR_PROMPT_CHARACTERS:,} characters, with the "
            "earlier turns and the texts in Settings."
        )

    def work(job: Job) -> str:
        trace = record(request, options, job.listener(show_steps=True))
        _save(own, job, trace, request.text, form=dict(settings))
        raise_if_failed(trace)
        return ""  # the viewer shows the request's notices from the trace

    return start(own, work, asked, settings)


def replay(own: Workspace, scope: str, settings: form.Values) -> ViewModel | None:
    source, changes = experiment(own, scope)
    given = form.given(own.site, settings)
    changes |= {key: given[key] for key in (*DRAFTER, "verify")}
    if changes["verify"] is None and any(x.run.verify for x in source.traces.headers):
        changes["verify"] = MAX_BLOCK_SIZE  # None would keep the source's
    changes["dtype"] = None if given["dtype"] == "auto" else given["dtype"]
    return _start_replay(own, scope, source, changes)


def apply_fix(own: Workspace, scope: str) -> ViewModel | None:
    """Replay with the fix that the probe found."""
    source, changes = experiment(own, scope)
    if not (fix := next((x.fix for x in own.experiments(source).probed if x.fix), None)):
        raise UserError("The probe's result is no longer here. Probe again.")
    return _start_replay(own, scope, source, changes | fix)


def _start_replay(
    own: Workspace, scope: str, source: Scope, changes: dict[str, Any]
) -> ViewModel | None:
    def work(job: Job) -> str:
        with library.new_folder(f"replay {source.name}") as folder:
            replay_set(source.traces, changes, folder, job.listener(), source.name)
        job.address = {"view": "compare", "a": scope, "b": library.runs_in(folder)[0].id}
        return " ".join(["A is the source and B its replay.", *job.notices])

    return start(own, work, scope, changes)


def replay_log(own: Workspace, prompt: str, answer: str, settings: form.Values) -> ViewModel | None:
    check_owner(own)
    options = form.options(own.site, settings)

    def work(job: Job) -> str:
        trace = replay_text(Request.of(prompt), answer, options, job.listener())
        _save(own, job, trace, prompt)
        return ""

    return start(own, work, prompt, answer, settings)


def probe(own: Workspace, scope: str) -> ViewModel | None:
    opened, changes = experiment(own, scope)

    def work(job: Job) -> str:
        own.experiments(opened).probed = probing.probe(opened.traces, changes, job.progress)
        job.address = place_of(opened)
        return f"The Doctor has the probe of “{opened.name}”."

    return start(own, work, scope)


def check(own: Workspace, scope: str) -> ViewModel | None:
    opened, changes = experiment(own, scope)

    def work(job: Job) -> str:
        own.experiments(opened).checked = check_set(opened.traces, changes, job.progress)
        job.address = place_of(opened)
        return f"The Doctor has the check of “{opened.name}”."

    return start(own, work, scope)


def calibrate(own: Workspace, scope: str) -> ViewModel | None:
    opened, changes = experiment(own, scope)

    def work(job: Job) -> str:
        seconds = calibrating.calibrate(opened.traces, changes, job.progress)
        own.experiments(opened).verify_seconds = seconds
        job.address = place_of(opened) | {"view": "whatif"}
        return f"What if has the speed of “{opened.name}”."

    return start(own, work, scope)


def start(own: Workspace, work: Callable[[Job], str], *asked: object) -> ViewModel | None:
    own.start(work, content_hash(work.__qualname__, *asked))
    return job(own)


def check_owner(own: Workspace) -> None:
    if not own.site.owner_runs:
        raise UserError("Only the app's owner can start this, and not in an app that only views.")


def _written(
    own: Workspace, text: str, earlier: list[Message], tools: object, settings: form.Values
) -> int:
    """A visitor's characters. The owner's own settings and ordinary numbers are not theirs."""
    usual = form.typed(own.site, own.site.options.flat())
    changed = [x for name, x in settings.items() if x != usual[name] and name != "drafter"]
    typed = [x for x in changed if isinstance(x, str) and not re.fullmatch(r"[-.\d]{,20}", x)]
    said = [x for one in earlier for x in one.model_dump().values()]
    return sum(len(str(x or "")) for x in (text, tools, *said, *typed))


def experiment(own: Workspace, scope: str) -> tuple[Scope, dict[str, Any]]:
    """What the app was started with carries over, if all the traces name that same target."""
    check_owner(own)
    opened, models = own.scope(scope), own.site.options.models
    same = all(header.run.target.name == models.target for header in opened.traces.headers)
    carried = LOADING if same and models.engine == "transformers" else ()
    return opened, {key: getattr(models, key) for key in carried}


def place_of(scope: Scope) -> dict[str, str | int]:
    if scope.number is None:
        return {"view": "set", "run": scope.run.id}
    place: dict[str, str | int] = {"view": "inspect", "run": scope.run.id}
    return place | ({"trace": scope.number + 1} if len(scope.whole) > 1 else {})


def _save(own: Workspace, job: Job, trace: Trace, name: str, **noted: Any) -> None:
    own.store.save(trace, name, job.run_id, status=trace.status, **noted)
    job.address = {"view": "inspect", "run": job.run_id}


CALLS = (job, stop, run, replay, apply_fix, replay_log, probe, check, calibrate)
