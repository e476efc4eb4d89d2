"""Two traces or two sets, side by side."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from tracing.format.readable import one_field_a_line
from tracing.runs.sameness import differing_settings
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats import change
from tracing.stats.divergences import Divergence, divergences, shared_steps
from tracing.stats.headline import has_estimate
from tracing.stats.intervals import Interval
from tracing.stats.pooling import conversations, grouped
from tracing.stats.real_steps import real_steps
from tracing.stats.summary import histogram


@dataclass(frozen=True)
class Comparison:
    """Two runs, A and B, on the prompts that they share."""

    settings: dict[str, tuple[Any, Any]]
    """The settings that differ, each with A's value and B's."""
    paired: bool
    """Whether both have the same text and the same recorded anchors."""
    unit: Literal["prompts", "steps"]
    """What the interval is taken over."""
    acceptance_length_a: float
    """A's tokens a step."""
    acceptance_length_b: float
    """B's tokens a step."""
    difference: float
    """B's tokens a step, less A's."""
    interval: Interval | None
    """The difference's 95% confidence interval. None if the runs are too short to give one."""
    histogram_a: dict[int, int]
    """For each number of tokens, how many of A's steps gave it."""
    histogram_b: dict[int, int]
    """The same for B."""
    partings: list[Divergence]
    """An older name of `divergences`."""
    largest_logit_gap: float | None
    """The most that a candidate's unary logit differs between the sides. None if unknown."""
    compared_steps: int = 0
    """How many steps both drafted from one anchor after one text. Only these can diverge."""
    warnings: list[str] = field(default_factory=list)
    """What was left out, or makes the comparison doubtful."""

    _repr_pretty_ = one_field_a_line

    @property
    def divergences(self) -> list[Divergence]:
        """For each compared step whose drafts differ, the first slot in which they do."""
        return self.partings

    def frames(self) -> dict[str, pd.DataFrame]:
        """Return the frames `settings`, `histograms` and `divergences`, by name."""
        settings = [(key, *pair) for key, pair in self.settings.items()]
        counts = pd.DataFrame({"a": self.histogram_a, "b": self.histogram_b})
        columns = [column.name for column in fields(Divergence)]
        diverging = pd.DataFrame(self.divergences, columns=columns)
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
    steps_a = real_steps(a)
    steps_b = real_steps(b)
    fewest_traces = min(steps_a["trace"].nunique(), steps_b["trace"].nunique())
    a_to_b = length_change(a, b, steps_a, steps_b, paired)
    diverging, compared_steps, logit_gap = divergences(a, b, shared)
    if any(side.steps("overflowed").overflowed.any() for side in (a, b)):
        logit_gap = None  # it would be of the finite logits alone
    settings = differing_settings([a.headers[0], b.headers[0]])
    return Comparison(
        settings={name: (in_a, in_b) for name, (in_a, in_b) in settings.items()},
        paired=paired,
        unit="prompts" if fewest_traces > 1 else "steps",
        acceptance_length_a=float(steps_a.length.mean()),
        acceptance_length_b=float(steps_b.length.mean()),
        difference=float(steps_b.length.mean() - steps_a.length.mean()),
        interval=a_to_b.interval,
        histogram_a=histogram(steps_a.length),
        histogram_b=histogram(steps_b.length),
        partings=diverging,
        largest_logit_gap=logit_gap,
        compared_steps=compared_steps,
    )


def same_anchors(a: TraceSet, b: TraceSet) -> bool:
    """Whether both sides have the same texts, cut into the same steps."""
    return len(a) == len(b) and _wholly_shared(a, b, shared_steps(a, b))


def _wholly_shared(a: TraceSet, b: TraceSet, shared: list[int]) -> bool:
    """Whether each pair of traces has one text, and shares every step."""
    return all(
        header_a.text == header_b.text and header_a.steps == header_b.steps == shared_count
        for header_a, header_b, shared_count in zip(a.headers, b.headers, shared, strict=True)
    )


def length_change(
    a: TraceSet, b: TraceSet, steps_a: pd.DataFrame, steps_b: pd.DataFrame, paired: bool
) -> change.Change:
    """The change from A's acceptance length to B's, from each side's `real_steps`.

    `paired` says that the sides have the same recorded anchors.
    """
    measured = _measured_change(a, b, steps_a, steps_b, paired)
    # An estimate counts up to one token past each answer's end, so a gap that small shows nothing.
    one_is_estimate = has_estimate(a) != has_estimate(b)
    same_count = paired and len(steps_a) == len(steps_b)
    gap = abs(steps_b.length.sum() - steps_a.length.sum())
    if one_is_estimate and same_count and gap <= len(a):
        return replace(measured, spread=None)
    return measured


def _measured_change(
    a: TraceSet, b: TraceSet, steps_a: pd.DataFrame, steps_b: pd.DataFrame, paired: bool
) -> change.Change:
    most = 1 + max(header.run.slots for header in (*a.headers, *b.headers))
    if steps_a["trace"].nunique() > 1 or steps_b["trace"].nunique() > 1:
        return _over_prompts(a, b, steps_a, steps_b, paired or _same_prompts(a, b), most)
    lengths_a = steps_a.length.to_numpy(int)
    lengths_b = steps_b.length.to_numpy(int)
    if paired and not any(header.own_steps for header in (*a.headers, *b.headers)):
        return change.over_same_anchors(lengths_a, lengths_b, most)
    text_a = a.headers[steps_a["trace"].iloc[0]].text
    text_b = b.headers[steps_b["trace"].iloc[0]].text
    if text_a == text_b and lengths_a.sum() == lengths_b.sum():
        return change.over_same_text(
            change.steps_by_token(lengths_a), change.steps_by_token(lengths_b), most
        )
    return change.over_other_texts(lengths_a, lengths_b, most)


def _same_prompts(a: TraceSet, b: TraceSet) -> bool:
    """Whether the sides ask the same questions in order, and have steps for the same ones."""
    return len(a) == len(b) and all(
        header_a.question == header_b.question and bool(header_a.steps) == bool(header_b.steps)
        for header_a, header_b in zip(a.headers, b.headers, strict=True)
    )


def _over_prompts(
    a: TraceSet, b: TraceSet, steps_a: pd.DataFrame, steps_b: pd.DataFrame, paired: bool, most: int
) -> change.Change:
    groups_a = conversations(a)
    groups_b = conversations(b)
    if paired:  # both sides need the same units, so take the grouping that has fewer
        groups_a = groups_b = min(groups_a, groups_b, key=np.max)
    units_a = grouped(groups_a[steps_a["trace"]], steps_a.length, np.ones(len(steps_a)))
    units_b = grouped(groups_b[steps_b["trace"]], steps_b.length, np.ones(len(steps_b)))
    if paired:
        return change.over_same_prompts(units_a, units_b, most)
    return change.over_other_prompts(units_a, units_b, most)
