"""The report of quick what-if."""

from collections.abc import Iterable, Sequence

import pandas as pd

from dflash2.english import counted
from tracing.format.trace import Run
from tracing.report.blocks import (
    Block,
    as_estimate,
    axis,
    bars,
    cautions,
    chart,
    line,
    places,
    table,
    text,
    with_interval,
)
from tracing.report.names import precision_of
from tracing.report.palette import COLOURS
from tracing.report.segment_label import segment_label
from tracing.runs.methods import drafts_a_block
from tracing.runs.tables.paths import BASELINE, LIKELIEST, ORACLE, SELECTOR_OFF, VITERBI
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import HindsightEstimates, hindsight_lengths
from tracing.stats.speed_caveat import speed_caveat

_VERIFY_TITLE = "Fewer drafts verified (verify:N), estimated"
_VARIANTS_BY_SEGMENT = (SELECTOR_OFF, ORACLE)
_MEANINGS = {
    BASELINE: "The best next token in each slot",
    SELECTOR_OFF: "Each slot's first candidate, whatever came before",
    "K = 2": "Choosing among only 2 candidates a slot",
    "K = 4": "Choosing among only 4 candidates a slot",
    "K = 8": "Choosing among only 8 candidates a slot",
    VITERBI: "The whole path with the highest score",
    LIKELIEST: "The whole path with the highest probability",
    ORACLE: "The right token whenever it is a candidate",
}


def whatif_report(
    estimates: HindsightEstimates, reachable: Sequence[int] | None = None
) -> list[Block]:
    """The report of the quick estimates: other paths, segments, fewer drafts verified, and speed.

    A click on a row leads into the `reachable` traces, by default into any.
    """
    traces = estimates.traces
    by_size = estimates.blocks
    if by_size.empty:
        return [
            text(
                "Nothing was drafted",
                "These steps have no drafts, so there is nothing to estimate.",
            )
        ]
    report = cautions(estimates.warnings)
    if len(estimates.variants):
        report.append(_variants_table(estimates.variants, traces, reachable))
    report.append(_verify_chart(by_size, traces.headers[0].run))
    if "speed-up" in by_size:
        report.append(speed_table(by_size, traces.headers[0].run))
    return report + _segment_table(estimates.segments)


def _segment_table(segments: pd.DataFrame) -> list[Block]:
    """The table of where the steps go, or no block if the text is all of one segment."""
    is_part = segments.by == "part"
    if is_part.sum() == 1:
        segments = segments[~is_part]  # it would repeat the whole
    if segments.empty:
        return []
    # Sampled drafts may have no greedy path to set the others against.
    variants = [name for name in _VARIANTS_BY_SEGMENT if {name, BASELINE} <= set(segments)]
    rows = []
    for segment in segments.to_dict("records"):
        changes = [with_interval(segment[name] - segment[BASELINE], None, "+") for name in variants]
        label = segment_label(_text(segment["tag"]), _text(segment["value"]))
        share = f"{segment['share_of_steps']:.0%}"
        rows.append([label, share, segment["acceptance_length"], *changes])
    columns = ["Segment", "Share of steps", "Tokens a step"]
    columns += [f"Estimated change: {name}" for name in variants]
    note = "The shares and the tokens a step were counted in the run. The changes are estimates."
    return [table("Where the steps go", note, columns, rows, wide=True)]


def _text(cell: object) -> str | None:
    return cell if isinstance(cell, str) else None


def _verify_note(run: Run) -> str:
    if not drafts_a_block(run):
        return "Each recorded step is cut short after its first N drafts."
    return (
        "The drafter still drafts its whole block, but the target checks only the first N drafts. "
        "A smaller block would draft differently, so this says nothing about one."
    )


def verify_table(by_size: pd.DataFrame, run: Run) -> Block:
    """The estimated tokens a step for each number of drafts verified."""
    columns = ("Drafts verified", "Estimated tokens a step")
    rows = by_size[["drafts", "acceptance length"]].itertuples(index=False)
    return table(_VERIFY_TITLE, _verify_note(run), columns, rows)


def _verify_chart(by_size: pd.DataFrame, run: Run) -> Block:
    note = _verify_note(run)
    data = [as_estimate(bars(by_size.drafts, by_size["acceptance length"]))]
    if "speed-up" in by_size:
        data[0]["name"] = "tokens a step"
        data.append(
            line(
                by_size.drafts,
                by_size["break-even"],
                COLOURS["rejected"],
                "dash",
                name="break-even",
            )
        )
        note += " Drafting is faster than plain decoding where a bar passes the line."
    x_axis = axis("drafts verified", dtick=1)
    y_axis = axis("tokens a step", hoverformat=".2f")
    return chart(_VERIFY_TITLE, note, data, x_axis, y_axis, name="fewer-drafts")


def speed_table(by_size: pd.DataFrame, run: Run) -> Block:
    """The estimated speed-up for each number of drafts verified."""
    best = by_size.iloc[int(by_size["speed-up"].argmax())]
    note = (
        f"The fastest is verify:{best.drafts:.0f} ({counted(int(best.drafts), 'draft')}), at about "
        f"{best['speed-up']:.2f}× plain decoding. Break-even is the tokens a step that would just "
        f"match it. Holds for the {run.engine} engine on {run.device} in {precision_of(run)}, "
        "one request at a time. "
    ) + speed_caveat([run.engine])
    columns = ("Drafts verified", "Tokens a step", "Break-even", "Speed-up")
    return table("Estimated speed", note, columns, by_size.itertuples(index=False), span=2)


def _variants_table(
    variants: pd.DataFrame, traces: TraceSet, reachable: Sequence[int] | None
) -> Block:
    has_a_walk = any(header.run.candidate_walk for header in traces.headers)
    labels = {} if has_a_walk else {BASELINE: "greedy drafts"}
    meanings = dict(_MEANINGS)
    if any(header.run.is_own_method for header in traces.headers):
        meanings[BASELINE] = "As the method drafts when it does not sample"
    rows = [
        (labels.get(name, name), meanings[name], length, with_interval(change, (low, high), "+"))
        for name, length, change, low, high in variants.itertuples(index=False)
    ]
    note = (
        "What other choices among the recorded candidates would have given, in hindsight. Each "
        "step still starts where it did in the run, so these are estimates."
    )
    if any(header.run.sampling.temperature > 0 for header in traces.headers):
        note += " The run sampled, but every row takes its best guess."
    if (traces.steps("slots").slots == 0).any():
        note += " Only the steps that drafted are counted, so the run as a whole gives less."
    if variants.change.notna().any() and variants.low.isna().all():
        note += " A 95% interval needs more prompts or a longer answer."
    columns = ("Path", "How it drafts", "Estimated tokens a step", "Change (95% interval)")
    where = _changed_steps(traces, variants.variant, reachable)
    links = {"where": where, "leadsTo": "changed by {}", "showsPath": True}
    return table("Another path", note, columns, rows, **links, span=2, explains=[0])


def _changed_steps(
    traces: TraceSet, variants: Iterable[str], reachable: Sequence[int] | None
) -> list[list[list[int]]]:
    """For each variant, the (trace, step) of the steps whose length it changes."""
    steps = hindsight_lengths(traces)
    if reachable is not None:
        steps = steps[steps["trace"].isin(reachable)]
    where = []
    for variant in variants:
        changed = steps[(steps[variant] - steps[BASELINE]).abs() > 0]
        where.append(changed[["trace", "step"]].to_numpy())
    return places(where)
