"""The Prompt set tab: run a file of prompts, and reopen or delete kept runs."""

from dataclasses import asdict
from functools import partial
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.blocks import Block, text
from tracing.figures.details import set_table
from tracing.format.files import gather
from tracing.format.trace import Trace, content_hash
from tracing.request.prompt_files import read_prompts
from tracing.runner import kept
from tracing.runner.batch import prompts_hash, run_batch
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine, uploaded
from tracing.ui.panels.settings import Form
from tracing.ui.session import PageSession
from tracing.ui.widgets import remark, small_button

_CONFIRM = "(name) => (name && confirm(`Delete ${name} for good?`) ? name : null)"


def sets_tab(page: Page, form: Form | None) -> None:
    if form is not None and page.site.owner_runs:
        with gr.Row(elem_classes="lens-bar"):
            file = gr.UploadButton(
                "Run a prompt file",
                variant="primary",
                size="md",
                scale=0,
                min_width=160,
                elem_id="lens-prompts",
            )
            remark(
                "Text, CSV, TSV, JSON or JSON Lines, with the current settings. "
                "The same file again goes on where it stopped."
            )
        page.on(file.upload, partial(_run_set, page, form), [file, *form.inputs])
    if not page.site.shared:
        with gr.Row(elem_classes="lens-bar"):
            runs = gr.Dropdown([], label="Kept runs", container=False, elem_id="lens-kept")
            page.on(small_button("Open kept run").click, _open_kept, [runs])
            page.on(partial(small_button("Delete").click, js=_CONFIRM), _delete, [runs])
        remark(f"Runs are kept in {kept.home() / 'runs'}")
        page.shows("kept", runs, _kept_choices)
    page.report("set", _table, elem_id="lens-set")


def _table(session: PageSession) -> list[Block]:
    if len(session.traces) > 1:
        return [set_table(session.traces)]
    return [text("No set is open", "Open several traces at once to list them here.", wide=True)]


def _kept_choices(session: PageSession) -> Any:
    names = kept.names()
    return gr.update(choices=names or [("No run is kept yet", "")], value=next(iter(names), ""))


def _open_kept(session: PageSession, name: str | None) -> StatusLine:
    if not name:
        raise UserError("No run is kept yet. Every run that you make here is.")
    session.open(gather(kept.folder_of(name)))
    return {"text": f"{name} is open above."}


def _delete(session: PageSession, name: str | None) -> StatusLine:
    if not name:
        return None
    session.stale |= {"kept", "shelf"}
    kept.delete(name)
    return {"text": f"Deleted {name}."}


def _run_set(page: Page, form: Form, session: PageSession, path: str, *values: Any) -> StatusLine:
    with uploaded([path]) as (copy,):
        requests = read_prompts(copy)
    options = form.options(values)
    mark = content_hash(prompts_hash(requests), asdict(options))[:8]
    begun = [kept.folder_of(name) for name in kept.names() if name.endswith(mark)]
    folder = begun[0] if begun else kept.new_folder(f"{copy.stem[:28]} {mark}")

    def work(job: Job) -> str:
        traces: list[Trace] = []
        try:
            for _, trace in run_batch(
                requests, options, folder, job.progress, lambda _: job.stopped
            ):
                traces.append(trace)
        finally:
            if traces:
                session.open(traces)
                session.stale.add("kept")
        if traces[-1].status == "failed":
            raise UserError(
                f"Trace {len(traces)} failed; all so far are kept. {traces[-1].run.error}"
            )
        return f"{len(traces)} traces are kept as {folder.name}."

    return page.start(session, work)
