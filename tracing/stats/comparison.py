"""Two traces or two sets, side by side."""

from dataclasses import dataclass, field, fields
from typing import Any, Literal

import numpy as np
import pandas as pd

from tracing.runs.sameness import differing_settings
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.divergences import Divergence, divergences, shared_steps
from tracing.stats.intervals import Estimate, Interval, interval, over_steps, over_units
from tracing.stats.pooling import conversations, grouped
from tracing.stats.summary import histogram


@dataclass(frozen=True)
class Comparison:
    settings: dict[str, tuple[Any, Any]]  # only those that differ
    paired: bool  # same text and anchors; both sides are then scored in hindsight
    unit: Literal["prompts", "steps"]  # what the interval is taken over
    acceptance_length_a: float
    acceptance_length_b: float
    difference: float  # B - A, pooled
    interval: Interval | None
    histogram_a: dict[int, int]
    histogram_b: dict[int, int]
    partings: list[Divergence]  # the released name of `divergences`
    largest_logit_gap: float | None  # between the two sides' unary logits for the same candidate
    compared_steps: int = 0  # both drafted from one anchor after one text: only these can diverge
    warnings: list[str] = field(default_factory=list)

    @property
    def divergences(self) -> list[Divergence]:
        return self.partings

    def frames(self) -> dict[str, pd.DataFrame]:
        settings = [(key, *pair) for key, pair in self.settings.items()]
        counts = pd.DataFrame({"a": self.histogram_a, "b": self.histogram_b})
        diverging = pd.DataFrame(self.divergences, columns=[f.name for f in fields(Divergence)])
        return {
            "settings": pd.DataFrame(settings, columns=["setting", "a", "b"]),
            "histograms": counts.fillna(0).astype(int).sort_index().rename_axis("tokens"),
            "divergences": diverging,
            "partings": diverging,
        }


def compare_in_order(a: TraceSet, b: TraceSet) -> Comparison:
    """Compare two sides that are already paired, trace by trace. `Scoreboard.pair` pairs them."""
    shared = shared_steps(a, b) if len(a) == len(b) else []
    paired = len(a) == len(b) and _wholly_shared(a, b, shared)
    hindsight = paired and any(header.kind == "replay" for header in (*a.headers, *b.headers))
    first, second = (step_lengths(side, hindsight) for side in (a, b))
    stepped = [side["trace"].nunique() for side in (first, second)]
    estimate = difference(a, b, first, second, paired)
    diverging, compared, gap = divergences(a, b, shared)
    if any(side.steps("overflowed").overflowed.any() for side in (a, b)):
        gap = None  # it would be of the finite logits alone
    settings = differing_settings([a.headers[0], b.headers[0]])
    return Comparison(
        settings={name: (in_a, in_b) for name, (in_a, in_b) in settings.items()},
        paired=paired,
        unit="prompts" if min(stepped) > 1 else "steps",
        acceptance_length_a=float(first.length.mean()),
        acceptance_length_b=float(second.length.mean()),
        difference=float(second.length.mean() - first.length.mean()),
        interval=interval(estimate),
        histogram_a=histogram(first.length),
        histogram_b=histogram(second.length),
        partings=diverging,
        largest_logit_gap=gap,
        compared_steps=compared,
    )


def same_anchors(a: TraceSet, b: TraceSet) -> bool:
    """Whether both have the same texts, in the same steps."""
    return len(a) == len(b) and _wholly_shared(a, b, shared_steps(a, b))


def _wholly_shared(a: TraceSet, b: TraceSet, shared: list[int]) -> bool:
    return all(
        x.text == y.text and x.steps == y.steps == n
        for x, y, n in zip(a.headers, b.headers, shared, strict=True)
    )


def difference(
    a: TraceSet, b: TraceSet, first: pd.DataFrame, second: pd.DataFrame, paired: bool
) -> Estimate | None:
    """B - A, from each side's `step_lengths`. It is `paired` if they have the same anchors."""
    stepped = [side["trace"].nunique() for side in (first, second)]
    if min(stepped) > 1:
        same_prompts = len(a) == len(b) and all(
            x.question == y.question and bool(x.steps) == bool(y.steps)
            for x, y in zip(a.headers, b.headers, strict=True)
        )
        return _over_prompts(a, b, first, second, paired or same_prompts)
    # One answer's steps say nothing of how prompts vary, so they do not compare with a set.
    return _over_steps(first.length, second.length, paired) if max(stepped) == 1 else None


def step_lengths(traces: TraceSet, hindsight: bool) -> pd.DataFrame:
    steps = traces.steps("length", "matched")
    return steps.assign(length=steps.matched + 1) if hindsight else steps


def _over_prompts(
    a: TraceSet, b: TraceSet, first: pd.DataFrame, second: pd.DataFrame, paired: bool
) -> Estimate | None:
    groups = [conversations(a), conversations(b)]
    if paired:
        groups = [min(groups, key=np.max)] * 2
    units_a, units_b = (
        grouped(own[steps["trace"]], steps.length, np.ones(len(steps)))
        for own, steps in zip(groups, (first, second), strict=True)
    )
    return (
        over_units(units_b, units_a) if paired else _less(over_units(units_b), over_units(units_a))
    )


def _over_steps(a: pd.Series, b: pd.Series, paired: bool) -> Estimate | None:
    return over_steps(b - a) if paired else _less(over_steps(b), over_steps(a))


def _less(b: Estimate | None, a: Estimate | None) -> Estimate | None:
    return b - a if a and b else None
