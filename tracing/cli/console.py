"""Terminal output. Results go to standard output; progress and errors to standard error."""

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import rich.progress
from pydantic_core import to_json
from rich import box
from rich.console import Console, JustifyMethod
from rich.progress import BarColumn, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from dflash2.english import counted
from tracing.cli.table_layout import Column, parts_that_fit, widths_that_fit
from tracing.engines.interface import Progress
from tracing.engines.listener import Listener
from tracing.report.blocks import Block, table
from tracing.request.flags import for_the_command_line
from tracing.runs.library import resolved
from tracing.runs.tables.trace_set import TraceSet, open_set
from tracing.stats.pooling import set_warnings
from tracing.stats.summary import Summary

_LOG_SECONDS = 30
_NEARLY_DONE = 0.999  # a full bar would stop its spinner and its clock
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def console(stderr: bool = False) -> Console:
    """A console that prints a text as it is, with no markup read into it."""
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False)


def harmless(text: str) -> str:
    """A text as the terminal gets it: with flags in its advice, and its control characters shown.

    Those could come from a file or a model, and must not drive the terminal.
    """
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], for_the_command_line(text))


def say(text: str, stderr: bool = False) -> None:
    """Print a line, with flags in its advice."""
    console(stderr).print(harmless(text), soft_wrap=True)


def warn(message: str) -> None:
    say("Warning: " + message, stderr=True)


def tell(notice: str) -> None:
    say("Notice: " + notice, stderr=True)


def read_set(
    sources: Sequence[Path], notes: Callable[[TraceSet], list[str]] | None = set_warnings
) -> TraceSet:
    """Files, folders or run ids, read under a progress bar. `notes` gives what to warn of."""
    with progress_bar() as progress:
        traces = open_set(resolved(sources), progress)
    if notes is not None:
        for message in notes(traces):
            warn(message)
    return traces


def print_json(value: Any) -> None:
    """Print a value as indented JSON, with flags in its advice."""
    encoded = to_json(for_the_command_line(value), inf_nan_mode="strings")
    print(json.dumps(json.loads(encoded), indent=2))


def records(frame: pd.DataFrame) -> Any:
    """A frame's rows as JSON values, without the column of steps that only the page uses."""
    return json.loads(frame.drop(columns="where", errors="ignore").to_json(orient="records"))


def print_frame(title: str, frame: pd.DataFrame, note: str = "") -> None:
    """Print a frame as a table, without the columns that only charts use."""
    shown = frame.drop(columns=["where", "width"], errors="ignore")
    columns = [str(name).capitalize() for name in shown.columns]
    print_tables([table(title, note, columns, shown.itertuples(index=False))])


def print_tables(blocks: Iterable[Block]) -> None:
    """Print the tables of a report. Its other blocks, and empty tables, are left out."""
    for block in blocks:
        if block["type"] == "table" and block["rows"]:
            _print_table(block)


def _print_table(block: Block) -> None:
    """Print a table block. If it is too wide for the terminal, it is printed in parts."""
    terminal = console()
    terminal.print(f"\n{harmless(block['title'])}", style="bold")
    if block["note"]:
        terminal.print(harmless(block["note"]), style="dim")
    columns = [
        Column(harmless(heading), list(map(_cell, values)), is_text=isinstance(values[0], str))
        for heading, *values in zip(block["columns"], *block["rows"], strict=True)
    ]
    for number, part in enumerate(parts_that_fit(columns, terminal.width)):
        if number:
            terminal.print()
        terminal.print(_grid(part, terminal.width))


def _grid(columns: Sequence[Column], room: int) -> Table:
    """Some columns as Rich's table, with texts set left and numbers right."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, width in zip(columns, widths_that_fit(columns, room), strict=True):
        justify: JustifyMethod = "left" if column.is_text else "right"
        grid.add_column(column.heading, justify=justify, width=width, overflow="fold")
    for row in zip(*(column.cells for column in columns), strict=True):
        grid.add_row(*row)
    return grid


def _cell(value: Any) -> str:
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.2f}"
    return harmless(value if isinstance(value, str) else str(value))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A live bar on a terminal. A log gets a line every half minute, so short jobs write none."""
    stderr = console(stderr=True)
    last_logged = time.monotonic()
    text = TextColumn("{task.description}", markup=False)
    columns = (SpinnerColumn(), text, BarColumn(), TimeElapsedColumn())
    live = stderr.is_terminal
    with rich.progress.Progress(
        *columns, console=stderr, transient=True, disable=not live, refresh_per_second=4
    ) as bar:
        task = bar.add_task("", total=1)

        def report(description: str, share: float | None) -> None:
            nonlocal last_logged
            completed = min(share or 0, _NEARLY_DONE)
            bar.update(task, description=harmless(description), completed=completed)
            if not live and time.monotonic() - last_logged > _LOG_SECONDS:
                last_logged = time.monotonic()
                say(description + (f" ({share:.0%})" if share else ""), stderr=True)

        yield report


@contextmanager
def listening() -> Iterator[Listener]:
    """A listener that prints a job's progress, notices and warnings."""
    with progress_bar() as progress:
        yield Listener(progress=progress, tell=tell, warn=warn)


def say_saved(what: str, out: Path, summary: Summary) -> None:
    """Print the warnings about some new traces, where they are, and their tokens a step."""
    for message in summary.warnings:
        warn(message)
    figures = counted(summary.steps, "step")
    if summary.acceptance_length is not None:
        figures += f", {summary.acceptance_length:.2f} tokens a step"
    if summary.acceptance_length_interval is not None:
        low, high = summary.acceptance_length_interval
        figures += f" (95% interval: {low:.2f} to {high:.2f})"
    say(f"Saved {what} in {out}: {figures}.")
