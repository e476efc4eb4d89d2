"""The Compare tab: two runs side by side, and replays to make the second."""

from functools import partial
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.bundled.gallery import EXAMPLES, example
from tracing.figures.blocks import Block, text
from tracing.figures.comparison import comparison_report
from tracing.format.files import gather
from tracing.format.trace import Trace
from tracing.request.options import options_from
from tracing.request.request import Request
from tracing.runner import kept
from tracing.runner.replay import replay, replay_text
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine, open_trace
from tracing.ui.panels.analysis import as_started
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


def _choices(site: Site, back: int, session: PageSession) -> Any:
    names = [*session.shelf, *(f"Example: {one.title}" for one in EXAMPLES)]
    names += [] if site.shared else [f"Kept: {name}" for name in kept.names()]
    chosen = len(session.shelf) - back if len(session.shelf) > 1 else (0 if back == 2 else 2)
    return gr.update(choices=names, value=names[chosen])


def _side(site: Site, session: PageSession, name: str) -> list[Trace]:
    examples = {f"Example: {one.title}": one.name for one in EXAMPLES}
    if name in session.shelf:
        return session.shelf[name]
    if name in examples:
        return [example(examples[name])]
    if name and name.startswith("Kept: ") and not site.shared:
        return gather(kept.folder_of(name.removeprefix("Kept: ")))
    raise UserError("Choose a run for each of A and B.")


def _compare(site: Site, session: PageSession, a: str, b: str) -> StatusLine:
    session.compared = _side(site, session, a), _side(site, session, b)
    session.stale.add("compared")
    return {}


def _replay(page: Page, form: Form, session: PageSession, *values: Any) -> StatusLine:
    given = form.given(values)
    changes = {key: given[key] for key in _REPLAYED} | as_started(page.site, open_trace(session))
    changes["dtype"] = None if given["dtype"] == "auto" else given["dtype"]
    sources = [trace for trace in session.scope if trace.steps] or session.scope

    def work(job: Job) -> str:
        results, folder = [], kept.new_folder(f"replay {sources[0].prompt.text}")
        for index, source in enumerate(sources):
            results.append(
                replay(source, options_from(source, changes), job.progress, lambda _: job.stopped)
            )
            job.progress("Replaying", (index + 1) / len(sources))
            results[-1].save(folder / f"{index:04}.json.gz")
        session.shelve(results)
        session.compared = sources, results
        session.stale |= {"compared", "kept"}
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
        session.open([trace])
        trace.save(kept.new_folder(f"replay {prompt}") / "0000.json.gz")
        session.stale.add("kept")
        return "The replay is open above."

    return page.start(session, work)
