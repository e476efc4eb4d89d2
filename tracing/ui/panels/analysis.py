"""The tabs that analyse the open trace or set: Acceptance, What if, Doctor and Trace."""

import io
from functools import partial
from typing import Any

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.acceptance import acceptance_report
from tracing.figures.details import doctor_report, run_report
from tracing.figures.whatif import whatif_report
from tracing.format.trace import Trace
from tracing.request.options import options_from
from tracing.runner.calibrate import calibrate
from tracing.runner.check import check
from tracing.runner.probe import probe
from tracing.tables.trace_set import TraceSet
from tracing.ui.export import write_export
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine, saved
from tracing.ui.session import PageSession
from tracing.ui.site import Site
from tracing.ui.widgets import remark, small_button


def scope_switch(page: Page) -> None:
    choices = [("The whole set", "set"), ("The open trace", "trace")]
    switch = gr.Radio(
        choices, label="Analyse", container=False, visible=False, elem_id="lens-scope"
    )
    page.shows("set", switch, lambda session: gr.update(visible=session.whole_set, value="set"))
    page.on(switch.input, lambda session, choice: session.set_scope(choice == "set"), [switch])


def acceptance_tab(page: Page) -> None:
    page.report(
        "scope", lambda session: acceptance_report(session.scope), elem_id="lens-acceptance"
    )


def whatif_tab(page: Page) -> None:
    page.report("scope", lambda session: whatif_report(session.scope), elem_id="lens-whatif")
    if page.site.owner_runs:
        with gr.Row(elem_classes="lens-bar"):
            page.on(small_button("Estimate the speed").click, partial(_calibrate, page))
            remark("Loads the target and times it at each verify width, which takes a few seconds.")


def doctor_tab(page: Page) -> None:
    if page.site.owner_runs:
        with gr.Row(elem_classes="lens-bar"):
            page.on(small_button("Probe likely fixes").click, partial(_probe, page))
            page.on(small_button("Check it is lossless").click, partial(_check, page))
            remark("Both load the models that the trace names.")
    page.report(
        "scope",
        lambda session: doctor_report(session.findings(session.scope)),
        elem_id="lens-doctor",
    )


def trace_tab(page: Page) -> None:
    exports = [("Page as HTML", ".html", "steps")]
    exports += [
        (f"{t.capitalize()} as {k}", f".{k.lower()}", t)
        for k in ("CSV", "Parquet")
        for t in ("steps", "slots")
    ]
    with gr.Row(elem_classes="lens-bar"):
        for label, ending, table in exports:
            page.on(small_button(label).click, partial(_export, ending, table))
    page.report("trace", lambda session: run_report(session.opened.trace), elem_id="lens-details")


def as_started(site: Site, trace: Trace) -> dict[str, Any]:
    """What the app was started with carries over, if the trace names that same target."""
    models = site.options.models
    if trace.run.target.name != models.target or models.engine != "transformers":
        return {}
    return {
        key: getattr(models, key)
        for key in ("device", "trust_remote_code", "allow_pickle", "hub_kernels", "engine_args")
    }


def _export(ending: str, table: str, session: PageSession) -> StatusLine:
    write_export(session.scope, file := io.BytesIO(), ending, table)
    return saved(("trace" if ending == ".html" else table) + ending, file.getvalue())


def _calibrate(page: Page, session: PageSession) -> StatusLine:
    trace, traces = session.opened.trace, session.scope
    options = options_from(trace, as_started(page.site, trace))

    def work(job: Job) -> str:
        seconds = calibrate(traces, options, job.progress)
        _still_open(session, traces)
        session.calibrate(seconds)
        return ""

    return page.start(session, work)


def _probe(page: Page, session: PageSession) -> StatusLine:
    changes, traces = as_started(page.site, session.opened.trace), session.scope

    def work(job: Job) -> str:
        findings = probe(traces, changes, job.progress)
        _still_open(session, traces)
        session.probed = findings
        session.stale.add("scope")
        return ""

    return page.start(session, work)


def _check(page: Page, session: PageSession) -> StatusLine:
    trace, traces = session.opened.trace, session.scope
    options = options_from(trace, as_started(page.site, trace))

    def work(job: Job) -> str:
        result = check(trace, options, job.progress)
        _still_open(session, traces)
        session.probed = [*session.probed, result.finding()]
        session.stale.add("scope")
        return ""

    return page.start(session, work)


def _still_open(session: PageSession, traces: TraceSet) -> None:
    if session.scope is not traces:
        raise UserError("Another trace was opened meanwhile, so the result was dropped.")
