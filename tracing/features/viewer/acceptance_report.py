"""The acceptance report: how many tokens a step gave, and where the others went."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from tracing.bundled import published
from tracing.features.doctor.checks.acceptance import window_of
from tracing.features.viewer.segments_report import segment_tables
from tracing.format.trace import Run
from tracing.report.blocks import (
    Block,
    axis,
    bars,
    cautions,
    chart,
    line,
    places,
    share_axis,
    table,
    text,
    with_interval,
)
from tracing.report.palette import CAUSE_COLOURS, COLOURS
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.breakdown import breakdown
from tracing.stats.headline import other_anchors_note
from tracing.stats.summary import Summary, summarize

HISTOGRAM = "Tokens per step"
_FEWEST_BARS = 3  # a chart of one or two bars says less than a line of text
_MOST_TICKS = 12


def acceptance_report(traces: TraceSet, reachable: Sequence[int] | None = None) -> list[Block]:
    """The charts of acceptance, after any cautions, a set's summary, and where the steps go.

    A click on a bar leads into the `reachable` traces, by default into any.
    """
    summary = summarize(traces)
    run = traces.headers[0].run
    blocks = cautions(summary.warnings)
    if not summary.steps:
        return [*blocks, text("No steps", "There is nothing to count yet.")]
    frames = breakdown(traces)
    for frame in frames.values():
        if reachable is not None and "where" in frame:
            frame["where"] = [rows[np.isin(rows[:, 0], reachable)] for rows in frame["where"]]
    if len(traces) > 1:
        blocks.append(summary_table(summary) | {"wide": True})
    blocks += segment_tables(traces, reachable)
    charts = {
        name: draw(frames[name])
        for name, draw in _CHARTS.items()
        if len(frames[name]) >= _FEWEST_BARS or name == "lengths"
    }
    if other_anchors := other_anchors_note(traces):
        charts["lengths"]["note"] += f" {other_anchors}"
    if "positions" in charts and (window := window_of(run)):
        _mark_window(charts["positions"], window)
    return [*blocks, *charts.values(), *published_table(run, summary)]


def summary_table(summary: Summary) -> Block:
    """The main figures of some traces, with the notes that they need."""
    pooled = with_interval(summary.acceptance_length, summary.acceptance_length_interval)
    per_request = with_interval(
        summary.acceptance_length_per_request, summary.acceptance_length_per_request_interval
    )
    rows = [
        ("Acceptance length, pooled over steps", pooled),
        ("Acceptance length, mean per request", per_request),
    ]
    if summary.length_of == "the whole trace":
        rows = [("Acceptance length of the whole trace", pooled)]
    elif summary.length_of == "the chosen steps":
        rows = [("Acceptance length of the whole trace", "unknown")]
    elif summary.hindsight:
        rows = [(f"{measure} (estimate)", figure) for measure, figure in rows]
    if summary.acceptance_rate is not None:
        rows.append(("Acceptance rate, accepted over drafted", f"{summary.acceptance_rate:.1%}"))
    counts = f"{summary.traces:,}, {summary.steps:,}, {summary.tokens:,}"
    rows.append(("Traces, steps, output tokens", counts))
    if summary.looping:
        rows.append(("Answers that end in a loop", f"{summary.looping}"))
    if summary.tokens_per_second:
        rows.append(("Tokens a second, with tracing", f"{summary.tokens_per_second:.2f}"))

    notes = []
    if summary.acceptance_length_interval:
        notes.append("Intervals are 95%, over prompts.")
    if summary.length_of != "these traces":
        notes.append("All but the acceptance length is of the excerpt's steps alone.")
    if summary.length_note:
        notes.append(summary.length_note)
    if summary.speed_note:
        notes.append(summary.speed_note)
    return table("Summary", " ".join(notes), ("Measure", "Value"), rows)


def published_table(run: Run, summary: Summary) -> Iterator[Block]:
    """The run's acceptance length beside the published ones.

    There is such a table only for the published target, or the published sampling settings.
    """
    keys = ("temperature", "top_p", "top_k")
    alike = all(getattr(run.sampling, key) == published.SETTINGS[key] for key in keys)
    if summary.length_of != "the chosen steps" and (alike or run.target.name == published.QWEN):
        rows = [
            (
                f"{run.target.name}, mean per request",
                summary.acceptance_length_per_request,
                "yours",
            ),
            (f"{run.target.name}, pooled", summary.acceptance_length, "yours"),
            *((name, value, "published") for name, value in published.ACCEPTANCE),
        ]
        columns = ("Measure", "Acceptance length", "Source")
        yield table("Beside the published figures", published.CONDITIONS, columns, rows, wide=True)


def _lengths(frame: pd.DataFrame) -> Block:
    note = "Accepted drafts, plus the target's own token. Click a bar for its steps."
    data = [bars(frame.tokens, frame.steps)]
    x_axis = axis("tokens", dtick=1 + len(frame) // _MOST_TICKS, tickangle=0)
    y_axis = axis("steps")
    return chart(HISTOGRAM, note, data, x_axis, y_axis, frame["where"], "steps of {} tokens")


def _slots(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.slot, frame.survival, name="survival"),
        line(frame.slot, frame.conditional, COLOURS["wanted"], name="conditional"),
    ]
    note = (
        "Survival is of all steps; conditional, of those that reached the slot. "
        "A click leads to the slot's rejections."
    )
    x_axis = axis("slot", dtick=1)
    y_axis = share_axis("accepted")
    return chart("By slot", note, data, x_axis, y_axis, frame["where"], "rejected in slot {}")


def _positions(frame: pd.DataFrame) -> Block:
    width = int(frame.width.iloc[0])
    data = [bars(frame.position, frame["acceptance length"], offset=0, width=width * 0.9)]
    note = f"Acceptance length by the anchor's position, in bins of {width} tokens."
    x_axis = axis("position in prompt + output")
    y_axis = axis("tokens a step", hoverformat=".2f")
    return chart("Along the text", note, data, x_axis, y_axis, frame["where"], "from position {}")


def _mark_window(block: Block, window: int) -> None:
    """Draw a line on the chart of positions at the drafter's window, unless that is far off."""
    figure = block["figure"]
    series = figure["data"][0]
    if window > 2 * max(series["x"]):
        return
    height = max(series["y"])
    mark = line([window, window], [0, height], COLOURS["rejected"], "dash", mode="lines")
    series["showlegend"] = False
    figure["data"].append(mark | {"name": f"window, {window:,}", "hoverinfo": "skip"})
    figure["layout"]["showlegend"] = True


def _causes(frame: pd.DataFrame) -> Block:
    colours = [CAUSE_COLOURS[cause] for cause in frame.cause]
    data = [bars(frame.steps, frame.cause, colours, orientation="h")]
    note = "Was the right token missing from the candidates, or there but not chosen?"
    x_axis = axis("steps", showgrid=True)
    y_axis = axis("", autorange="reversed", showgrid=False)
    return chart("Why steps ended", note, data, x_axis, y_axis, frame["where"])


def _ranks(frame: pd.DataFrame) -> Block:
    colours = [COLOURS["rejected" if rank == "none" else "wanted"] for rank in frame["rank"]]
    note = "The correction's place among the candidates of the rejected slot."
    data = [bars(frame["rank"], frame.steps, colours)]
    x_axis = axis("rank", type="category", tickangle=0, tickfont={"size": 10})
    y_axis = axis("steps")
    title = "The wanted token's rank"
    return chart(title, note, data, x_axis, y_axis, frame["where"], "wanted rank: {}")


def _recall(frame: pd.DataFrame) -> Block:
    grid = frame.pivot(index="slot", columns="k", values="recall").fillna(1.0)
    heat = {
        "type": "heatmap",
        "x": grid.columns.tolist(),
        "y": grid.index.tolist(),
        "z": grid.round(4).to_numpy().tolist(),
        "zmin": 0,
        "zmax": 1,
        "xgap": 1,
        "ygap": 1,
        "colorscale": [[0, "rgba(36,120,200,0.06)"], [1, COLOURS["accepted"]]],
        "colorbar": {"thickness": 8, "tickformat": ".0%", "outlinewidth": 0},
        "hovertemplate": "slot %{y}, top %{x}: %{z:.0%}<extra></extra>",
    }
    note = "How often the committed token is in a slot's top k. Hindsight past slot 0."
    y_axis = axis("slot", autorange="reversed", dtick=1, showgrid=False)
    return chart("Recall", note, [heat], axis("k"), y_axis)


def _kinds(frame: pd.DataFrame) -> Block:
    names = [f"{kind} ({count} drafts)" for kind, count in frame[["kind", "drafts"]].to_numpy()]
    data = [bars(frame.accepted, names, orientation="h")]
    note = "Of the drafts that the verify reached, by the kind of token that belonged there."
    x_axis = share_axis("accepted") | {"showgrid": True}
    y_axis = axis("", autorange="reversed", showgrid=False)
    return _with_rejections(chart("By kind of token", note, data, x_axis, y_axis), frame, "among")


def _with_rejections(block: Block, frame: pd.DataFrame, preposition: str) -> Block:
    """The chart with clicks that lead to its rejections, if it is known where any of them are."""
    if not any(map(len, frame["where"])):
        return block
    return block | {
        "note": f"{block['note']} A click leads to the rejections.",
        "where": places(frame["where"]),
        "leadsTo": f"rejected {preposition} {{}}",
    }


def _confidence(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.confidence, frame.accepted, name="really accepted"),
        line(frame.confidence, frame.expected, COLOURS["wanted"], name="mean confidence"),
    ]
    note = "DSpark's own estimate for each reached slot, beside what happened."
    block = chart("Confidence", note, data, axis("confidence"), share_axis("accepted"))
    return _with_rejections(block, frame, "at confidence")


# By the name of the breakdown's frame that each draws, in the order of the report.
_CHARTS: dict[str, Callable[[pd.DataFrame], Block]] = {
    "lengths": _lengths,
    "slots": _slots,
    "positions": _positions,
    "causes": _causes,
    "ranks": _ranks,
    "recall": _recall,
    "kinds": _kinds,
    "confidence": _confidence,
}
