"""The Benchmark tab: the results of `dflash2-lens bench`."""

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.bench import bench_report
from tracing.figures.blocks import Block, text
from tracing.format.results import load_results
from tracing.store.benchmarks import saved_benchmarks
from tracing.ui.page import Page, StatusLine, uploaded
from tracing.ui.session import PageSession

_HOW = (
    "dflash2-lens bench --dataset gsm8k --limit 20 --drafter demo --drafter demo-dspark --out bench"
)


def bench_tab(page: Page, tab: gr.Tab) -> None:
    with gr.Row(elem_classes="lens-bar"):
        choice = gr.Dropdown([], label="Benchmarks", container=False)
        opener = gr.UploadButton(
            "Open results.json", size="md", scale=0, min_width=160, elem_id="lens-results"
        )
    page.shows(
        "benchmarks",
        choice,
        lambda session: gr.update(
            choices=list(saved_benchmarks()), value=next(iter(saved_benchmarks()), None)
        ),
    )
    page.report("bench", _report, elem_id="lens-bench")
    page.on(tab.select, _newest)
    page.on(choice.select, _choose, [choice])
    page.on(opener.upload, _open, [opener])


def _report(session: PageSession) -> list[Block]:
    if session.bench is None:
        note = "Run one on the command line, and it appears here."
        return [text("No benchmark yet", note, code=_HOW, wide=True)]
    return bench_report(session.bench)


def _newest(session: PageSession) -> StatusLine:
    session.stale |= {"benchmarks", "bench"}
    return _choose(session, next(iter(saved_benchmarks()))) if saved_benchmarks() else None


def _choose(session: PageSession, name: str) -> StatusLine:
    if name not in saved_benchmarks():
        raise UserError("That benchmark is gone. Choose another.")
    session.bench = load_results(saved_benchmarks()[name])
    session.stale.add("bench")
    return None


def _open(session: PageSession, path: str) -> StatusLine:
    with uploaded([path]) as (copy,):
        session.bench = load_results(copy)
    session.stale.add("bench")
    return {}
