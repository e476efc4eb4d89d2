"""The Compare tab: two runs side by side, and replays to make the second."""

from functools import partial
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.blocks import Block, text
from tracing.figures.comparison import comparison_report
from tracing.request.request import Request
from tracing.runner.replay import replay_text
from tracing.runner.replay_set import replay_set
from tracing.store import library
from tracing.tables.trace_set import TraceSet, open_set
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine
from tracing.ui.panels.analysis import as_started
from tracing.ui.panels.sets import run_label
from tracing.ui.panels.settings import Form
from tracing.ui.session import PageSession
from tracing.ui.site import Site
from tracing.ui.widgets import remark, small_button

_REPLAYED = ("drafter", "drafter_revision", "drafter_dtype", "overrides", "block_size", "selector")


def compare_tab(page: Page, form: Form | None) -> None:
    with gr.Row(elem_classes="lens-bar"):
        sides = [
            gr.Dropdown([], label=name, container=False, elem_id=f"lens-side-{name}")
            for name in "AB"
        ]
        page.on(
            small_button("Compare A with B", variant="primary").click,
            partial(_compare, page.site),
            sides,
        )
    for back, side in zip((2, 1), sides, strict=True):
        page.shows("shelf", side, partial(_choices, page.site, back))
    if form is not None and page.site.owner_runs:
        with gr.Row(elem_classes="lens-bar"):
            page.on(
                small_button("Replay with the settings").click,
                partial(_replay, page, form),
                form.inputs,
            )
            remark(
                "Drafts the open text again with the drafter, precision, block, selector and "
                "overrides now in Settings."
            )
        with gr.Accordion("Replay a prompt and completion from your own logs", open=False):
            with gr.Row():
                texts = [
                    gr.Textbox(label=name, lines=3)
                    for name in ("Logged prompt", "Logged completion")
                ]
            button = small_button("Replay the log")
            page.on(button.click, partial(_replay_log, page, form), [*texts, *form.inputs])
    page.report("compared", _report, elem_id="lens-compare")


def _report(session: PageSession) -> list[Block]:
    try:
        return comparison_report(*session.compared) if session.compared else []
    except UserError as error:
        return [text("Nothing to compare", str(error), wide=True)]


def _saved(site: Site) -> list[library.SavedRun]:
    return [] if site.shared else library.saved_runs(*site.folders)


def _choices(site: Site, back: int, session: PageSession) -> Any:
    choices = [(name, name) for name in session.shelf]
    choices += [(f"Example: {run.name}", run.id) for run in library.examples()]
    choices += [(f"Saved: {run_label(run)}", run.id) for run in _saved(site)]
    chosen = len(session.shelf) - back if len(session.shelf) > 1 else (0 if back == 2 else 2)
    return gr.update(choices=choices, value=choices[chosen][1])


def _side(site: Site, session: PageSession, choice: str) -> TraceSet:
    if choice in session.shelf:
        return session.shelf[choice]
    for run in (*library.examples(), *_saved(site)):
        if run.id == choice:
            return open_set(run.path)
    raise UserError("Choose a run for each of A and B.")


def _compare(site: Site, session: PageSession, a: str, b: str) -> StatusLine:
    session.compared = _side(site, session, a), _side(site, session, b)
    session.stale.add("compared")
    return {}


def _replay(page: Page, form: Form, session: PageSession, *values: Any) -> StatusLine:
    given = form.given(values)
    changes = {key: given[key] for key in _REPLAYED} | as_started(page.site, session.opened.trace)
    changes["dtype"] = None if given["dtype"] == "auto" else given["dtype"]
    scope, name = session.scope, f"Replay: {session.scope.headers[0].prompt_start[:72]}"

    def work(job: Job) -> str:
        session.stale.add("saved")
        with library.new_folder(name) as folder:
            session.compared = replay_set(
                scope, changes, folder, job.progress, lambda _: job.stopped, name
            )
        session.shelve(session.compared[1])
        session.stale.add("compared")
        return "A is the source and B the replay."

    return page.start(session, work)


def _replay_log(
    page: Page, form: Form, session: PageSession, prompt: str, completion: str, *values: Any
) -> StatusLine:
    options = form.options(values)

    def work(job: Job) -> str:
        trace = replay_text(
            Request.of(prompt or "").messages, completion or "", options, job.progress
        )
        session.open(open_set(trace))
        library.save(trace, f"Replay: {prompt}")
        session.stale.add("saved")
        return "The replay is open above."

    return page.start(session, work)
