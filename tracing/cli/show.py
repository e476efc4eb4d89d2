"""The `show` command: the statistics of traces or of an engine's counters."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dflash2.errors import UserError
from tracing.cli.shared import AsJson, Traces

if TYPE_CHECKING:
    import pandas as pd

    from tracing.counters.readings import CounterFile
    from tracing.features.servers import CounterSummary
    from tracing.report.blocks import Block
    from tracing.runs.tables.trace_set import TraceSet
    from tracing.stats.summary import Summary

_MOST_TREND_ROWS = 24
# The frames of the breakdown that the summary has not shown, each with its title and its note.
_BREAKDOWN = {
    "positions": (
        "Along the text",
        "Steps are grouped by where they start, in tokens from the prompt's beginning.",
    ),
    "selector": (
        "Rescues and overrulings",
        "A rescue is an accepted draft that was not its slot's first candidate. In an overruling "
        "the first candidate was right, and another was drafted.",
    ),
    "ranks": (
        "Rank of the right token",
        "Where the right token stood among the candidates, at each rejection. One in an answer's "
        "last step counts too, although that step's cause is “stopped”.",
    ),
    "recall": ("Recall", "How often the right token was among a slot's first few candidates."),
    "kinds": (
        "By kind of token",
        "The share of drafts accepted, by the kind of the right token. Drafts after a step's first "
        "rejection are not counted.",
    ),
    "confidence": (
        "Confidence",
        "The share of drafts that the drafter expected to be accepted, and the share that was.",
    ),
}


def show(
    traces: Traces,
    as_json: AsJson = False,
    full: Annotated[
        bool,
        typer.Option(
            "--breakdown", help="Also break the figures down by position, rank and kind of token."
        ),
    ] = False,
    steps: Annotated[bool, typer.Option("--steps", help="Also say why each step ended.")] = False,
    fail_below: Annotated[
        float | None,
        typer.Option(
            metavar="LENGTH",
            help="Exit with 1 if the tokens a step, over all steps, are fewer than this.",
        ),
    ] = None,
) -> None:
    """Print how many drafts were accepted, from traces or a server's log, metrics or responses."""
    from tracing.cli.console import read_set, say
    from tracing.counters.files import split_sources

    if fail_below is not None and not fail_below >= 1:
        raise UserError(
            f"--fail-below takes tokens a step, which are 1 or more, not {fail_below:g}."
        )
    counter_files, trace_paths = split_sources(traces)
    if counter_files and trace_paths:
        read_set(trace_paths, None)  # a file that is no trace either is refused as what it is
    if counter_files and (trace_paths or full or steps):
        raise UserError(
            "A server's counters hold no steps, only totals. Show them apart from traces, and "
            "without --breakdown or --steps."
        )
    if counter_files:
        lengths = _show_counters(counter_files, as_json)
    else:
        lengths = [_show_traces(traces, as_json, full, steps)]
    if fail_below is None:
        return
    for length in lengths:
        if length is None:
            raise UserError("There is no acceptance length to compare with --fail-below.")
        if length < fail_below:
            say(f"The acceptance length, {length:.3f}, is below {fail_below:g}.", stderr=True)
            raise typer.Exit(1)
    _say_caveats(counter_files)


def _say_caveats(files: list["CounterFile"]) -> None:
    """Say in what way the lengths that passed --fail-below are less than the whole truth."""
    from tracing.cli.console import say
    from tracing.features.servers.counter_report import gate_caveats
    from tracing.features.servers.counter_summary import summarize_counters

    for file in files:
        for caveat in gate_caveats(summarize_counters(file)):
            say(f"--fail-below passes, with a caveat. {caveat}", stderr=True)


def _show_traces(paths: list[Path], as_json: bool, full: bool, steps: bool) -> float | None:
    """Print the statistics of some traces, and give their pooled acceptance length."""
    from tracing.cli.console import print_json, print_tables, read_set, records, say
    from tracing.stats.breakdown import breakdown
    from tracing.stats.summary import summarize

    traces = read_set(paths)
    summary = summarize(traces)
    frames = breakdown(traces) if full else {}
    reasons = [_reasons(traces, number) for number in range(len(traces))] if steps else []
    if as_json:
        shown = asdict(summary)
        if full:
            shown["breakdown"] = {name: records(frame) for name, frame in frames.items()}
        if steps:
            shown["reasons"] = reasons
        print_json(shown)
        return summary.acceptance_length
    print_tables(_summary_tables(summary, traces, full))
    if full:
        _print_breakdown(frames)
    for number, sentences in enumerate(reasons):
        say(f"\n{traces.path(number)}")
        for index, text in enumerate(sentences):
            say(f"{index:>5}  {text}")
    return summary.acceptance_length


def _reasons(traces: "TraceSet", number: int) -> list[str]:
    """A sentence for each step of one trace, which says why it ended."""
    from tracing.report.sentences import sentence, step_outcomes

    trace = traces.load(number)
    outcomes = step_outcomes(traces.only([number]), trace)
    return [
        sentence(trace, step, outcome) for step, outcome in zip(trace.steps, outcomes, strict=True)
    ]


def _summary_tables(summary: "Summary", traces: "TraceSet", full: bool) -> list["Block"]:
    from tracing.features.viewer.acceptance_report import published_table, summary_table
    from tracing.report.blocks import table

    causes_note = "docs/terms.md explains each cause."
    if summary.rescues or any(header.run.selector for header in traces.headers):
        causes_note += (
            f" Rescues: {summary.rescues:,} (accepted drafts that were not their slot's first "
            "candidate)."
        )
    lengths_note = "A step gives its accepted drafts, and one token of the target's own."
    return [
        summary_table(summary),
        *_segment_tables(traces, full),
        table("Tokens per step", lengths_note, ("Tokens", "Steps"), summary.histogram.items()),
        _slot_table(summary),
        table("Why steps ended", causes_note, ("Cause", "Steps"), summary.causes.items()),
        *published_table(traces.headers[0].run, summary),
    ]


def _segment_tables(traces: "TraceSet", full: bool) -> list["Block"]:
    """Where the steps go. What the page folds away is printed only in the `full` breakdown."""
    from tracing.features.viewer.segments_report import segment_tables

    tables = segment_tables(traces, lone_part=full)
    if tables and tables[-1].get("folded") and not full:
        tables.pop()
        tables[0]["note"] = f"{tables[0]['note']} --breakdown prints more tags.".strip()
    return tables


def _slot_table(summary: "Summary | CounterSummary") -> "Block":
    from tracing.report.blocks import table

    rows = zip(range(len(summary.survival)), summary.survival, summary.conditional, strict=True)
    note = (
        "Survival is the share of steps that accepted a slot's draft, and so all before it. "
        "Conditional is that share among the steps that accepted all the drafts before it."
    )
    return table("By slot", note, ("Slot", "Survival", "Conditional"), rows)


def _print_breakdown(frames: dict[str, "pd.DataFrame"]) -> None:
    from tracing.cli.console import print_frame

    for name, (title, note) in _BREAKDOWN.items():
        frame = frames[name]
        if name == "recall" and len(frame):
            powers_of_two = frame[frame.k.map(int.bit_count) == 1]
            by_slot = powers_of_two.pivot(index="slot", columns="k", values="recall")
            frame = by_slot.add_prefix("top ").reset_index()
        frame = frame.rename(columns={"acceptance length": "tokens a step"})
        if name == "ranks":
            frame = frame[frame.steps > 0].replace({"rank": {"none": "not a candidate"}})
        print_frame(title, frame, note)


def _show_counters(files: list["CounterFile"], as_json: bool) -> list[float | None]:
    """Print the figures of each file of counters, and give their acceptance lengths.

    Files are never pooled: a server's log, metrics and responses count the same steps.
    """
    from tracing.cli.console import print_json, print_tables
    from tracing.features.servers import summarize_counters

    lengths = []
    documents = []
    for file in files:
        summary = None
        if file.readings and as_json:
            summary = summarize_counters(file)
        elif file.readings:
            summary = summarize_counters(file, _MOST_TREND_ROWS)
        lengths.append(summary.acceptance_length if summary else None)
        if as_json:
            about = {"file": file.name, "engine": file.engine, "form": file.form}
            figures = vars(summary) if summary else about | {"acceptance_length": None}
            documents.append(figures | {"speeds": file.speeds})
        else:
            print_tables(_counter_tables(summary) if summary else [])
            _print_speeds(file)
    if as_json:
        print_json(documents[0] if len(documents) == 1 else {"files": documents})
    return lengths


def _print_speeds(file: "CounterFile") -> None:
    from tracing.cli.console import print_tables, say
    from tracing.counters.files import no_drafts_in
    from tracing.features.servers.speed_report import speed_table

    if file.speeds:
        table = speed_table(file.name, file.speeds)
        print_tables([table])
        if not table["rows"]:
            say("\n" + table["note"])
    if not file.readings:
        say("\n" + no_drafts_in(file))


def _counter_tables(summary: "CounterSummary") -> list["Block"]:
    from tracing.counters.units import unit_name
    from tracing.features.servers.counter_report import counters_table, groups_tables
    from tracing.report.blocks import table

    tables = [counters_table(summary), *groups_tables(summary), _slot_table(summary)]
    if len(summary.trend) > 1:
        columns = (
            f"Up to {unit_name(summary.unit)}",
            "Seconds",
            "Tokens a step",
            "Acceptance rate",
        )
        rows = [
            (point.number, point.seconds, point.acceptance_length, point.acceptance_rate)
            for point in summary.trend
        ]
        tables.append(table("Over time", "", columns, rows))
    return tables
