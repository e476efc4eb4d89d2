"""The Benchmark tab: the results of `dflash2-lens bench`."""

import gradio as gr

from dflash2.errors import UserError
from tracing.figures.bench import bench_report
from tracing.figures.blocks import Block, text
from tracing.format.results import load_results
from tracing.runner import kept
from tracing.ui.desk import Desk
from tracing.ui.page import Page, Status, uploaded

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
        lambda desk: gr.update(
            choices=list(kept.benchmarks()), value=next(iter(kept.benchmarks()), None)
        ),
    )
    page.report("bench", _report, elem_id="lens-bench")
    page.on(tab.select, _newest)
    page.on(choice.select, _choose, [choice])
    page.on(opener.upload, _open, [opener])


def _report(desk: Desk) -> list[Block]:
    if desk.bench is None:
        note = "Run one on the command line, and it appears here."
        return [text("No benchmark yet", note, code=_HOW, wide=True)]
    return bench_report(desk.bench)


def _newest(desk: Desk) -> Status:
    desk.stale |= {"benchmarks", "bench"}
    return _choose(desk, next(iter(kept.benchmarks()))) if kept.benchmarks() else None


def _choose(desk: Desk, name: str) -> Status:
    if name not in kept.benchmarks():
        raise UserError("That benchmark is gone. Choose another.")
    desk.bench = load_results(kept.benchmarks()[name])
    desk.stale.add("bench")
    return None


def _open(desk: Desk, path: str) -> Status:
    with uploaded([path]) as (copy,):
        desk.bench = load_results(copy)
    desk.stale.add("bench")
    return {}
