"""The acceptance report: how many tokens a step gave, and where the others went."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from dflash2.english import counted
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
    with_caveat,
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
_FOLDED = {"folded": True, "wide": True}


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
        charts["lengths"] = with_caveat(charts["lengths"], other_anchors)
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
        ("Tokens a step, pooled over all steps", pooled),
        ("Tokens a step, mean per request", per_request),
    ]
    if summary.length_of == "the whole trace":
        rows = [("Tokens a step in the whole trace", pooled)]
    elif summary.length_of == "the chosen steps":
        rows = [("Tokens a step in the whole trace", "unknown")]
    elif summary.hindsight:
        rows = [(f"{measure} (estimate)", figure) for measure, figure in rows]
    if summary.acceptance_rate is not None:
        rows.append(("Drafts accepted (acceptance rate)", f"{summary.acceptance_rate:.1%}"))
    rows.append(("Steps", f"{summary.steps:,}, in {counted(summary.traces, 'answer')}"))
    rows.append(("Output tokens", f"{summary.tokens:,} (an answer's first needs no step)"))
    if summary.looping:
        rows.append(("Answers that end in a loop", f"{summary.looping}"))
    if summary.tokens_per_second:
        rows.append(("Tokens a second, while tracing", f"{summary.tokens_per_second:.2f}"))

    notes = ["Tokens a step is also called the acceptance length."]
    if summary.acceptance_length_interval:
        notes.append("In brackets is its 95% interval for other prompts like these.")
    if summary.length_of != "these traces":
        notes.append("The other figures count only the steps in this excerpt.")
    if summary.length_note:
        notes.append(summary.length_note)
    if summary.speed_note:
        notes.append(summary.speed_note)
    return table("Summary", " ".join(notes), ("Measure", "Value"), rows, explains=[0])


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
        columns = ("Measure", "Tokens a step", "Source")
        yield table("Beside the published figures", published.CONDITIONS, columns, rows, wide=True)


def _lengths(frame: pd.DataFrame) -> Block:
    note = (
        "A step gives its accepted drafts and one token of the target's. Click a bar for its steps."
    )
    data = [bars(frame.tokens, frame.steps)]
    x_axis = axis("tokens that a step gave", dtick=1 + len(frame) // _MOST_TICKS, tickangle=0)
    block = chart(HISTOGRAM, note, data, x_axis, axis("steps"), frame["where"], name="step-lengths")
    return block | {"names": [f"steps of {counted(tokens, 'token')}" for tokens in frame.tokens]}


def _slots(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.slot, frame.survival, name="survival"),
        line(frame.slot, frame.conditional, COLOURS["wanted"], name="if all before were accepted"),
    ]
    note = (
        "Survival: of the steps that checked a slot, how many accepted its draft. "
        "Click a bar for the steps that were rejected there."
    )
    x_axis = axis("slot", dtick=1)
    y_axis = share_axis("accepted")
    title = "Acceptance by slot"
    leads_to = "rejected in slot {}"
    name = "acceptance-by-slot"
    return chart(title, note, data, x_axis, y_axis, frame["where"], leads_to, name=name)


def _positions(frame: pd.DataFrame) -> Block:
    width = int(frame.width.iloc[0])
    data = [bars(frame.position, frame["acceptance length"], offset=0, width=width * 0.9)]
    note = f"Does drafting get worse as the text grows? Each bar covers {width:,} tokens."
    x_axis = axis("tokens from the start of the prompt")
    y_axis = axis("tokens a step", hoverformat=".2f")
    title = "Along the text"
    leads_to = "from position {}"
    name = "along-the-text"
    return chart(title, note, data, x_axis, y_axis, frame["where"], leads_to, name=name) | _FOLDED


def _mark_window(block: Block, window: int) -> None:
    """Draw a line on the chart of positions at the drafter's window, unless that is far off."""
    figure = block["figure"]
    series = figure["data"][0]
    if window > 2 * max(series["x"]):
        return
    height = max(series["y"])
    mark = line([window, window], [0, height], COLOURS["rejected"], "dash", mode="lines")
    series["showlegend"] = False
    figure["data"].append(
        mark | {"name": f"the drafter's window, {window:,} tokens", "hoverinfo": "skip"}
    )
    figure["layout"]["showlegend"] = True


def _causes(frame: pd.DataFrame) -> Block:
    colours = [CAUSE_COLOURS[cause] for cause in frame.cause]
    data = [bars(frame.steps, frame.cause, colours, orientation="h")]
    note = "Was the right token missing from the candidates, or there but not chosen?"
    x_axis = axis("steps", showgrid=True)
    y_axis = axis("", autorange="reversed", showgrid=False)
    title = "Why steps ended"
    block = chart(title, note, data, x_axis, y_axis, frame["where"], name="why-steps-ended")
    return block | {"explains": True}


def _ranks(frame: pd.DataFrame) -> Block:
    colours = [COLOURS["rejected" if rank == "none" else "wanted"] for rank in frame["rank"]]
    note = (
        "When a draft was rejected, which candidate did the target want? "
        "“None” means that it was not among them. An answer's last step counts too."
    )
    data = [bars(frame["rank"], frame.steps, colours)]
    x_axis = axis("candidate, best first", type="category", tickangle=0)
    if len(frame) > _MOST_TICKS:
        # The last rank gets no label, which leaves room for the wider "none" beside it.
        *ranks, _last_rank, none = frame["rank"]
        spacing = 1 + len(ranks) // _MOST_TICKS
        x_axis["tickvals"] = [*ranks[::spacing], none]
    y_axis = axis("steps")
    title = "The wanted token's rank"
    leads_to = "wanted rank: {}"
    return chart(title, note, data, x_axis, y_axis, frame["where"], leads_to, name="wanted-rank")


def _recall(frame: pd.DataFrame) -> Block:
    # Where a slot never had so many candidates, asking for more finds nothing more.
    grid = frame.pivot(index="slot", columns="k", values="recall").ffill(axis=1)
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
    note = (
        "How often the right token was among a slot's first few candidates. "
        "Past a step's first rejection, the right token is judged in hindsight."
    )
    y_axis = axis("slot", autorange="reversed", dtick=1, showgrid=False)
    x_axis = axis("number of candidates")
    return chart("Recall", note, [heat], x_axis, y_axis, name="recall") | _FOLDED


def _kinds(frame: pd.DataFrame) -> Block:
    names = [
        f"{kind} ({counted(drafts, 'draft')})"
        for kind, drafts in zip(frame.kind, frame.drafts, strict=True)
    ]
    data = [bars(frame.accepted, names, orientation="h")]
    note = "What kind of token does the drafter miss? Drafts after a rejection are not counted."
    x_axis = share_axis("accepted") | {"showgrid": True}
    y_axis = axis("", autorange="reversed", showgrid=False)
    title = "Acceptance by kind of token"
    block = chart(title, note, data, x_axis, y_axis, name="acceptance-by-kind")
    return _with_rejections(block, frame, "among")


def _with_rejections(block: Block, frame: pd.DataFrame, preposition: str) -> Block:
    """The chart with clicks that lead to its rejections, if it is known where any of them are."""
    if not any(map(len, frame["where"])):
        return block
    return block | {
        "note": f"{block['note']} Click a bar for its rejections.",
        "where": places(frame["where"]),
        "leadsTo": f"rejected {preposition} {{}}",
    }


def _confidence(frame: pd.DataFrame) -> Block:
    data = [
        bars(frame.confidence, frame.accepted, name="really accepted"),
        line(frame.confidence, frame.expected, COLOURS["wanted"], name="the drafter's estimate"),
    ]
    note = "Are the drafts accepted as often as the drafter expects?"
    y_axis = share_axis("accepted")
    block = chart("Confidence", note, data, axis("confidence"), y_axis, name="confidence")
    return _with_rejections(block, frame, "at confidence")


# By the name of the breakdown's frame that each draws, in the order of the report.
_CHARTS: dict[str, Callable[[pd.DataFrame], Block]] = {
    "lengths": _lengths,
    "causes": _causes,
    "slots": _slots,
    "ranks": _ranks,
    "kinds": _kinds,
    "confidence": _confidence,
    "positions": _positions,
    "recall": _recall,
}
