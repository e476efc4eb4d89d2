"""The acceptance report: how many tokens a step gave, and where the others went."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from tracing.bundled import published
from tracing.features.doctor.checks.acceptance import window_of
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
)
from tracing.report.blocks import with_interval as ranged
from tracing.report.palette import CAUSE_COLOURS, COLOURS
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.breakdown import breakdown
from tracing.stats.summary import Summary, summarize

HISTOGRAM = "Tokens per step"


def acceptance_report(traces: TraceSet, reachable: Sequence[int] | None = None) -> list[Block]:
    """A click on a bar leads into the `reachable` traces, by default into any."""
    summary, run = summarize(traces), traces.headers[0].run
    blocks = cautions(summary.warnings)
    if not summary.steps:
        return [*blocks, text("No steps", "There is nothing to count yet.")]
    frames = breakdown(traces)
    for frame in frames.values():
        if reachable is not None and "where" in frame:
            frame["where"] = [rows[np.isin(rows[:, 0], reachable)] for rows in frame["where"]]
    blocks += [summary_table(summary) | {"wide": True}] if len(traces) > 1 else []
    # A chart of one or two bars says less than a line of text.
    drawn = [name for name in _CHARTS if len(frames[name]) > 2 or name == "lengths"]
    charts = {name: _CHARTS[name](frames[name]) for name in drawn}
    if "positions" in charts and (window := window_of(run)):
        _mark_window(charts["positions"], window)
    blocks += [*charts.values(), *_thinking(frames["thinking"])]
    return [*blocks, *published_table(run, summary)]


def summary_table(s: Summary) -> Block:
    rows = [
        (
            "Acceptance length, pooled over steps",
            ranged(s.acceptance_length, s.acceptance_length_interval),
        ),
        (
            "Acceptance length, mean per request",
            ranged(s.acceptance_length_per_request, s.acceptance_length_per_request_interval),
        ),
        *[("Acceptance rate, accepted over drafted", f"{s.acceptance_rate or 0:.1%}")]
        * (s.acceptance_rate is not None),
        ("Traces, steps, output tokens", f"{s.traces:,}, {s.steps:,}, {s.tokens:,}"),
    ]
    rows += [("Answers that end in a loop", f"{s.looping}")] * bool(s.looping)
    if s.tokens_per_second:
        rows.append(("Tokens a second, with tracing", f"{s.tokens_per_second:.2f}"))
    notes = ["Intervals are 95%, over prompts."] * bool(s.acceptance_length_interval)
    notes += ["A replay's figures are hindsight estimates."] * s.hindsight
    notes += [s.speed_note] * bool(s.speed_note)
    return table("Summary", " ".join(notes), ("Measure", "Value"), rows)


def published_table(run: Run, summary: Summary) -> Iterator[Block]:
    """Shown for the published target, or the published sampling settings."""
    keys = ("temperature", "top_p", "top_k")
    alike = all(getattr(run.sampling, key) == published.SETTINGS[key] for key in keys)
    if alike or run.target.name == published.QWEN:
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
    x, y = axis("tokens", dtick=1 + len(frame) // 12, tickangle=0), axis("steps")
    return chart(HISTOGRAM, note, data, x, y, frame["where"], "steps of {} tokens")


def _slots(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.slot, frame.survival, name="survival"),
        line(frame.slot, frame.conditional, COLOURS["wanted"], name="conditional"),
    ]
    note = (
        "Survival is of all steps; conditional, of those that reached the slot. "
        "A click leads to the slot's rejections."
    )
    x, y = axis("slot", dtick=1), share_axis("accepted")
    return chart("By slot", note, data, x, y, frame["where"], "rejected in slot {}")


def _positions(frame: pd.DataFrame) -> Block:
    width = int(frame.width.iloc[0])
    data = [bars(frame.position, frame["acceptance length"], offset=0, width=width * 0.9)]
    note = f"Acceptance length by the anchor's position, in bins of {width} tokens."
    x, y = axis("position in prompt + output"), axis("tokens a step", hoverformat=".2f")
    return chart("Along the text", note, data, x, y, frame["where"], "from position {}")


def _mark_window(block: Block, window: int) -> None:
    figure = block["figure"]
    if window > 2 * max(figure["data"][0]["x"]):
        return
    height = max(figure["data"][0]["y"])
    mark = line([window] * 2, [0, height], COLOURS["rejected"], "dash", mode="lines")
    figure["data"][0]["showlegend"] = False
    figure["data"].append(mark | {"name": f"window, {window:,}", "hoverinfo": "skip"})
    figure["layout"]["showlegend"] = True


def _causes(frame: pd.DataFrame) -> Block:
    colours = [CAUSE_COLOURS[cause] for cause in frame.cause]
    data = [bars(frame.steps, frame.cause, colours, orientation="h")]
    note = "Not a candidate is the backbone's miss; not picked and overruled are the walk's."
    x, y = axis("steps", showgrid=True), axis("", autorange="reversed", showgrid=False)
    return chart("Why steps ended", note, data, x, y, frame["where"])


def _ranks(frame: pd.DataFrame) -> Block:
    colours = [COLOURS["rejected" if rank == "none" else "wanted"] for rank in frame["rank"]]
    note = "The correction's place among the candidates of the rejected slot."
    data, x = (
        [bars(frame["rank"], frame.steps, colours)],
        axis("rank", type="category", tickangle=0, tickfont={"size": 10}),
    )
    return chart(
        "The wanted token's rank", note, data, x, axis("steps"), frame["where"], "wanted rank: {}"
    )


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
    y = axis("slot", autorange="reversed", dtick=1, showgrid=False)
    return chart("Recall", note, [heat], axis("k"), y)


def _kinds(frame: pd.DataFrame) -> Block:
    names = [f"{kind} ({count} drafts)" for kind, count in frame[["kind", "drafts"]].to_numpy()]
    data = [bars(frame.accepted, names, orientation="h")]
    note = (
        "Of the drafts that the verify reached, by the kind of token that belonged there. "
        "A click leads to the rejections."
    )
    x, y = (
        share_axis("accepted") | {"showgrid": True},
        axis("", autorange="reversed", showgrid=False),
    )
    return chart("By kind of token", note, data, x, y, frame["where"], "rejected among {}")


def _thinking(frame: pd.DataFrame) -> Iterator[Block]:
    if len(frame):
        rows = frame[["think block", "acceptance length", "steps"]].itertuples(index=False)
        columns, where = ("Think block", "Tokens a step", "Steps"), places(frame["where"])
        yield table("Thinking", "", columns, rows, where=where, leadsTo="{} the think block")


def _confidence(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.confidence, frame.accepted, name="really accepted"),
        line(frame.confidence, frame.expected, COLOURS["wanted"], name="mean confidence"),
    ]
    note = (
        "DSpark's own estimate for each reached slot, beside what happened. "
        "A click leads to the rejections."
    )
    x, y = axis("confidence"), share_axis("accepted")
    return chart("Confidence", note, data, x, y, frame["where"], "rejected at confidence {}")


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
