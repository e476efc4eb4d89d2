"""The Prompt set tab: run a file of prompts, and reopen or delete saved runs."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.blocks import Block, text
from tracing.figures.details import set_table
from tracing.request.prompt_files import read_prompts
from tracing.runner.batch import job_mark, run_batch
from tracing.store import library
from tracing.store.folder import OtherSettings
from tracing.tables.trace_set import open_set
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine, uploaded
from tracing.ui.panels.main import opened_status
from tracing.ui.panels.settings import Form
from tracing.ui.session import PageSession
from tracing.ui.site import Site
from tracing.ui.widgets import remark, small_button

_CONFIRM = """(id) => {
  const label = document.querySelector("#lens-saved input").value;
  return id && confirm(`Delete this run for good?\\n${label}`) ? id : null;
}"""


def sets_tab(page: Page, form: Form | None) -> None:
    site = page.site
    if form is not None and site.owner_runs:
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
    if not site.shared:
        with gr.Row(elem_classes="lens-bar"):
            runs = gr.Dropdown([], label="Saved runs", container=False, elem_id="lens-saved")
            page.on(small_button("Open saved run").click, partial(_open, site), [runs])
            delete = partial(small_button("Delete").click, js=_CONFIRM)
            page.on(delete, partial(_delete, site), [runs])
        remark(f"Runs are saved in {library.runs_folder()}")
        page.shows("saved", runs, partial(_choices, site))
    page.report("set", _table, elem_id="lens-set")


def run_label(run: library.SavedRun) -> str:
    count = f"{run.traces:,} traces" if run.traces > 1 else None
    created = f"{run.created:%Y-%m-%d %H:%M}" if run.created else None
    return " · ".join(filter(None, (run.name, count, run.model("drafter"), created, run.id)))


def _table(session: PageSession) -> list[Block]:
    if len(session.opened.traces) > 1:
        return [set_table(session.opened.traces)]
    return [text("No set is open", "Open several traces at once to list them here.", wide=True)]


def _choices(site: Site, session: PageSession) -> Any:
    runs = [(run_label(run), run.id) for run in library.saved_runs(*site.folders)]
    choices = runs or [("No run is saved yet", "")]
    return gr.update(choices=choices, value=choices[0][1])


def _chosen(site: Site, session: PageSession, run_id: str) -> library.SavedRun:
    if run := library.find(run_id, *site.folders):
        return run
    session.stale.add("saved")
    raise UserError("That run is gone. Choose another.")


def _open(site: Site, session: PageSession, run_id: str | None) -> StatusLine:
    if not run_id:
        raise UserError("No run is saved yet. Every run that you make here is.")
    run = _chosen(site, session, run_id)
    session.open(open_set(run.path))
    return opened_status(session.opened.traces, f"“{run.name}” is open above.")


def _delete(site: Site, session: PageSession, run_id: str | None) -> StatusLine:
    if not run_id:
        return None
    library.delete(run := _chosen(site, session, run_id))
    session.stale |= {"saved", "shelf"}
    return {"text": f"Deleted “{run.name}”."}


def _run_set(page: Page, form: Form, session: PageSession, path: str, *values: Any) -> StatusLine:
    with uploaded([path]) as (copy,):
        requests = read_prompts(copy)
    options = form.options(values)
    mark = job_mark(requests, options)

    def run_into(folder: Path, job: Job) -> str:
        paths: list[Path] = []
        left_out: list[str] = []
        batch = run_batch(
            requests,
            options,
            folder,
            left_out.append,
            job.progress,
            lambda _: job.stopped,
            copy.name,
        )
        try:
            for saved, trace in batch:
                paths.append(saved)
                error = trace.run.error
        finally:
            if paths:
                session.open(open_set(paths))
                session.stale.add("saved")
        if error:
            raise UserError(f"Trace {len(paths)} failed; all so far are saved. {error}")
        outcome = f"{len(paths)} traces are saved as “{copy.name}”."
        if left_out:
            raise UserError(" ".join([outcome, *left_out]))
        return outcome

    def work(job: Job) -> str:
        for begun in (run.path for run in library.saved_runs() if mark in run.path.name):
            with suppress(OtherSettings):  # the same names, but other weights: so a new run
                return run_into(begun, job)
        with library.new_folder(f"{copy.stem[:28]} {mark}") as folder:
            return run_into(folder, job)

    return page.start(session, work)
