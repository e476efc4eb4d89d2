"""The Learn tab: the tour and the gallery."""

from functools import cache, lru_cache, partial

import gradio as gr

from tracing.analysis.statistics import summarize
from tracing.bundled.gallery import EXAMPLES, example
from tracing.figures.blocks import Block, table
from tracing.figures.tour import Speeds, tour
from tracing.figures.view import encode
from tracing.runner.speed_test import speed_test
from tracing.tables.trace_set import open_set
from tracing.ui.jobs import Job
from tracing.ui.page import Page, StatusLine
from tracing.ui.panels.main import open_example
from tracing.ui.session import PageSession
from tracing.ui.widgets import remark, small_button, widget


def learn_tab(page: Page, tab: gr.Tab) -> None:
    page.shows("tour", widget("tour", elem_id="lens-tour"), lambda session: _tour(session.speeds))
    if not page.site.view_only and page.site.options.models.engine == "transformers":
        with gr.Row(elem_classes="lens-bar"):
            page.on(small_button("Time this computer").click, partial(_speed_test, page))
            remark("For the last chapter: answers one prompt with the drafter and without.")
    gallery = widget("report", elem_id="lens-gallery")
    page.shows("tour", gallery, lambda session: encode({"blocks": [_gallery()]}))
    page.on_select(
        gallery, lambda session, place: open_example(session, EXAMPLES[place["trace"]].name)
    )
    page.on(tab.select, lambda session: session.stale.add("tour"))


@lru_cache(maxsize=2)
def _tour(measured: Speeds | None) -> str:
    return encode(tour(measured))


@cache
def _gallery() -> Block:
    rows = [
        (e.title, e.notice, summarize(open_set(example(e.name))).acceptance_length)
        for e in EXAMPLES
    ]
    note = "Recorded runs of the demo pair. Click one to open it."
    return table(
        "Gallery",
        note,
        ("Example", "What to notice", "Tokens a step"),
        rows,
        action="open",
        wide=True,
    )


def _speed_test(page: Page, session: PageSession) -> StatusLine:
    def work(job: Job) -> str:
        plain, drafted = session.speeds = speed_test(
            EXAMPLES[0].prompt, page.site.options, job.progress
        )
        session.stale.add("tour")
        return (
            f"Here: {plain:.1f} tokens a second plainly, and {drafted:.1f} with the drafter. "
            "A server's figures would differ."
        )

    return page.start(session, work)
