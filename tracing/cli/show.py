from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dflash2.errors import UserError
from tracing.cli.shared import AsJson, Traces

if TYPE_CHECKING:
    from tracing.counters.readings import CounterFile

_MOST_TREND_ROWS = 24


def show(
    traces: Traces,
    as_json: AsJson = False,
    full: Annotated[bool, typer.Option("--breakdown", help="Where the tokens went.")] = False,
    steps: Annotated[bool, typer.Option("--steps", help="Why each step ended.")] = False,
    fail_below: Annotated[
        float | None,
        typer.Option(
            metavar="LENGTH", help="Exit with 1 if the pooled acceptance length is lower."
        ),
    ] = None,
) -> None:
    """Statistics of traces, or of an engine's log, /metrics or responses."""
    from tracing.cli.console import say
    from tracing.counters.files import split_sources

    if fail_below is not None and not fail_below >= 1:
        raise UserError(
            f"--fail-below takes tokens a step, which are 1 or more, not {fail_below:g}."
        )
    files, others = split_sources(traces)
    if files and (others or full or steps):
        raise UserError("Counters hold no steps. Show them apart from traces, with no other flag.")
    lengths = (
        _show_counters(files, as_json) if files else [_show_traces(traces, as_json, full, steps)]
    )
    if fail_below is None:
        return
    for length in lengths:
        if length is None:
            raise UserError("There is no acceptance length to hold against --fail-below.")
        if length < fail_below:
            say(f"The acceptance length, {length:.3f}, is below {fail_below:g}.", stderr=True)
            raise typer.Exit(1)


def _show_traces(traces: list[Path], as_json: bool, full: bool, steps: bool) -> float | None:
    from tracing.cli.console import print_frame, print_json, print_tables, read_set, records, say
    from tracing.features.viewer.acceptance_report import published_table, summary_table
    from tracing.report.blocks import table
    from tracing.report.sentences import sentence, step_outcomes
    from tracing.stats.breakdown import breakdown
    from tracing.stats.summary import summarize

    opened = read_set(traces)
    summary, frames = summarize(opened), breakdown(opened) if full else {}
    reasons = []
    for number in range(len(opened)) if steps else ():
        trace = opened.load(number)
        pairs = zip(trace.steps, step_outcomes(opened.only([number]), trace), strict=True)
        reasons.append([sentence(trace, *pair) for pair in pairs])
    if as_json:
        extra = (
            {"breakdown": {name: records(frame) for name, frame in frames.items()}} if full else {}
        )
        print_json(asdict(summary) | extra | ({"reasons": reasons} if steps else {}))
        return summary.acceptance_length
    slots = zip(range(len(summary.survival)), summary.survival, summary.conditional, strict=True)
    print_tables(
        [
            summary_table(summary),
            table("Tokens per step", "", ("Tokens", "Steps"), summary.histogram.items()),
            table("By slot", "", ("Slot", "Survival", "Conditional"), slots),
            table(
                "Why steps ended",
                f"Rescues: {summary.rescues}",
                ("Cause", "Steps"),
                summary.causes.items(),
            ),
            *published_table(opened.headers[0].run, summary),
        ]
    )
    for name, frame in frames.items():
        if name == "recall" and len(frame):
            shown = frame[frame.k.map(int.bit_count) == 1]
            frame = (
                shown.pivot(index="slot", columns="k", values="recall")
                .add_prefix("top ")
                .reset_index()
            )
        if name == "ranks":
            frame = frame[frame.steps > 0]
        if name not in ("lengths", "slots", "causes"):
            print_frame(name.capitalize(), frame)
    for number, sentences in enumerate(reasons):
        say(f"\n{opened.path(number)}")
        for index, text in enumerate(sentences):
            say(f"{index:>5}  {text}")
    return summary.acceptance_length


def _show_counters(files: list["CounterFile"], as_json: bool) -> list[float | None]:
    """Files are never pooled: a server's log, metrics and responses count the same steps."""
    from tracing.cli.console import print_json, print_tables
    from tracing.features.servers import counters_table, summarize_counters
    from tracing.report.blocks import table

    if as_json:
        first, *others = summaries = list(map(summarize_counters, files))
        print_json({"files": summaries} if others else first)
        return [summary.acceptance_length for summary in summaries]
    summaries = [summarize_counters(file, _MOST_TREND_ROWS) for file in files]
    for s in summaries:
        slots = zip(range(len(s.survival)), s.survival, s.conditional, strict=True)
        trend = [(x.number, x.seconds, x.acceptance_length, x.acceptance_rate) for x in s.trend]
        columns = (f"Up to {s.unit}", "Seconds", "Acceptance length", "Acceptance rate")
        print_tables(
            [
                counters_table(s),
                table("By slot", "", ("Slot", "Survival", "Conditional"), slots),
                table("Over time", "", columns, trend * (len(trend) > 1)),
            ]
        )
    return [summary.acceptance_length for summary in summaries]
