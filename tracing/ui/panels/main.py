"""The first screen: the bar, the prompt and the viewer."""

import secrets
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.analysis.pooling import skipped_notes
from tracing.bundled.gallery import EXAMPLES, example
from tracing.figures.tour import telling_step
from tracing.figures.view import encode, whole
from tracing.format import files
from tracing.format.trace import Message, dumps
from tracing.request.request import Request
from tracing.runner.fetch import is_fetched
from tracing.runner.recording import record
from tracing.store import library
from tracing.tables.trace_set import Skipped, TraceSet, open_set
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine, saved, uploaded
from tracing.ui.panels.settings import Form
from tracing.ui.session import PageSession
from tracing.ui.site import VISITOR_PROMPT_CHARACTERS, VISITOR_UPLOAD_BYTES, Site
from tracing.ui.widgets import remark, small_button, widget

_TITLE = (
    '<div class="lens lens-title"><h1>DFlash2 Lens</h1>'
    "<span>Which drafts were accepted, and why not the next one</span></div>"
)
_NOT_FETCHED = (
    "The target is not on this computer yet. The first Run downloads it, which needs a network; "
    "the command dflash2-lens fetch does that beforehand. Everything recorded works without it."
)


def main_panel(page: Page, blocks: gr.Blocks) -> Form | None:
    site, form = page.site, None
    with gr.Row(elem_classes="lens-bar"):
        gr.HTML(_TITLE, apply_default_css=False, elem_classes="lens-bare")
        titles = [("Examples…", ""), *((one.title, one.name) for one in EXAMPLES)]
        examples = gr.Dropdown(
            titles,
            value="",
            label="Examples",
            container=False,
            filterable=False,
            scale=0,
            min_width=240,
        )
        toggle = None if site.view_only else small_button("Settings")
        opener = gr.UploadButton(
            "Open trace",
            file_count="multiple",
            size="md",
            scale=0,
            min_width=110,
            elem_id="lens-open",
        )
        save = small_button("Save JSON")
    if toggle is not None:
        form = _prompt_row(page, toggle)
    viewer = widget("viewer", elem_id="lens-viewer")
    page.shows("viewer", viewer, _view)
    page.shows("set", examples, lambda session: "")
    page.on(blocks.load, partial(_first_screen, site), name="welcome")
    page.on(examples.select, open_example, [examples])
    page.on(opener.upload, partial(_open_files, site), [opener])
    page.on(
        save.click,
        lambda session: saved("trace.json", dumps(session.opened.trace)),
        name="save",
    )
    return form


def _prompt_row(page: Page, toggle: gr.Button) -> Form:
    with gr.Row(elem_classes="lens-bar"):
        prompt = gr.Textbox(
            placeholder="Type a prompt, and press Enter",
            label="Prompt",
            container=False,
            max_lines=8,
            elem_id="lens-prompt",
        )
        run, stop = (
            small_button("Run", variant="primary", elem_id="lens-run"),
            small_button("Stop", elem_id="lens-stop"),
        )
    hint = remark(_NOT_FETCHED, "lens-hint", visible=False)
    page.shows(
        "set", hint, lambda session: gr.update(visible=not is_fetched(page.site.options.models))
    )
    form = Form(page)
    toggle.click(
        None, js='() => { document.getElementById("lens-settings").classList.toggle("lens-open"); }'
    )
    inputs = [prompt, form.follow_up, *form.inputs]
    page.on(run.click, partial(_run, page, form), inputs, name="run", light=True)
    page.on(prompt.submit, partial(_run, page, form), inputs, light=True)
    page.on(stop.click, page.stop, name="stop", light=True)
    return form


def _view(session: PageSession) -> str:
    opened, landing, session.landing = session.opened, session.landing, {}
    view = whole(opened.one, opened.trace, session.findings(opened.one))
    return encode(view | landing | {"nonce": secrets.token_hex(4)})


def _first_screen(site: Site, session: PageSession) -> StatusLine:
    if site.traces:
        session.open(site.traces)
    else:
        open_example(session, EXAMPLES[0].name)
    session.stale.add("saved")
    return opened_status(session.opened.traces) or None


def open_example(session: PageSession, name: str) -> StatusLine:
    for one in EXAMPLES:
        if one.name == name:
            session.open(open_set(example(name)))
            session.landing = {
                "at": telling_step(example(name)),
                "notice": f"Recorded example. {one.notice}",
            }
    return {}


def opened_status(traces: TraceSet, text: str = "") -> dict[str, Any]:
    """Damaged files are named at once, not only in the reports."""
    if not (notes := skipped_notes(traces)):
        return {"text": text} if text else {}
    more = f" The Doctor lists {len(notes) - 1} more." * (len(notes) > 1)
    return {"text": f"{notes[0]}{more} The rest are open.", "error": True}


def _open_files(site: Site, session: PageSession, paths: list[str]) -> StatusLine:
    with uploaded(paths) as copies:
        copies.sort(key=lambda path: path.name)
        session.open(_in_memory(copies) if site.shared else open_set(library.add_files(copies)))
    session.stale.add("saved")
    return opened_status(session.opened.traces)


def _in_memory(copies: list[Path]) -> TraceSet:
    """Nothing of a visitor's stays on the disk."""
    loaded, skipped = [], []
    for copy in copies:
        try:
            loaded.append(files.load(copy, VISITOR_UPLOAD_BYTES // len(copies)))
        except UserError as error:
            skipped.append(Skipped(copy.name, str(error)))
    if not loaded:
        raise UserError(skipped[0].problem)
    return open_set(loaded) + TraceSet([], skipped)


def _run(
    page: Page, form: Form, session: PageSession, text: str, follow_up: bool, *values: Any
) -> StatusLine:
    options, messages = form.options(values), list(Request.of(text or "").messages)
    if not (text or "").strip():
        raise UserError("The prompt is empty. Type some text for the model to answer.")
    if follow_up:
        before = session.opened.trace
        messages[:0] = [
            *before.prompt.messages,
            Message(role="assistant", content=before.output.text),
        ]
    size = sum(len(message.content) for message in messages) + len(options.system or "")
    if page.site.shared and size > VISITOR_PROMPT_CHARACTERS:
        raise UserError(f"Prompts here are capped at {VISITOR_PROMPT_CHARACTERS:,} characters.")

    def work(job: Job) -> str:
        trace = record(messages, options, job.progress, job.watch)
        session.open(open_set(trace), streamed=trace is job.trace)
        if not page.site.shared:
            library.save(trace, text)
            session.stale.add("saved")
        if trace.status == "failed":
            raise UserError(f"The run failed; its steps so far are kept. {trace.run.error}")
        return ""

    return page.start(session, work)
