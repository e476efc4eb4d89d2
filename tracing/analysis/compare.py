"""Two traces or two sets, side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import pandas as pd

from dflash2.errors import UserError
from tracing.analysis.intervals import Interval, middle, resampled_ratios
from tracing.format.consistency import matching_prefix
from tracing.format.tokens import token_text
from tracing.format.trace import Step, Trace
from tracing.tables.outcomes import rank_of, step_length

_NOT_SETTINGS = {
    *("decode_seconds", "prefill_seconds", "verify_seconds"),
    *("missing", "dropped", "error", "checkpoint_settings", "assumed_settings"),
}


@dataclass(frozen=True)
class Divergence:
    """The first slot of a step in which two drafts of the same text differ."""

    trace: int
    step: int
    slot: int
    a: str
    b: str
    margin_a: float | None  # by how much A's scores preferred its own token to B's
    margin_b: float | None


@dataclass(frozen=True)
class Comparison:
    settings: dict[str, tuple[Any, Any]]  # only those that differ
    paired: bool  # same text and anchors; both sides are then scored in hindsight
    unit: Literal["prompts", "steps"]  # what the bootstrap resamples
    acceptance_length_a: float
    acceptance_length_b: float
    difference: float  # B - A, pooled
    interval: Interval | None
    histogram_a: dict[int, int]
    histogram_b: dict[int, int]
    partings: list[Divergence]
    largest_logit_gap: float | None  # between the two sides' unary logits for the same candidate

    def frames(self) -> dict[str, pd.DataFrame]:
        settings = [(key, *pair) for key, pair in self.settings.items()]
        counts = pd.DataFrame({"a": self.histogram_a, "b": self.histogram_b})
        return {
            "settings": pd.DataFrame(settings, columns=["setting", "a", "b"]),
            "histograms": counts.fillna(0).astype(int).sort_index().rename_axis("tokens"),
            "partings": pd.DataFrame(self.partings, columns=[f.name for f in fields(Divergence)]),
        }


def compare(a: Sequence[Trace], b: Sequence[Trace]) -> Comparison:
    if not any(t.steps for t in a) or not any(t.steps for t in b):
        raise UserError("One side has no steps, so there is nothing to compare.")
    pairs = list(zip(a, b, strict=True)) if len(a) == len(b) else []
    replayed = any(trace.kind == "replay" for trace in (*a, *b))
    paired = bool(pairs) and all(same_anchors(x, y) for x, y in pairs)
    sides = [[_lengths(t, paired and replayed) for t in side if t.steps] for side in (a, b)]
    by_prompt = min(map(len, sides)) > 1
    units = sides if by_prompt else [[[n] for one in side for n in one] for side in sides]
    flat = [[n for one in side for n in one] for side in sides]
    means = [sum(side) / len(side) for side in flat]
    interval = None
    if min(map(len, units)) > 1:
        # One seed draws the same units on both sides, which is what pairs them.
        same_prompts = by_prompt and len(units[0]) == len(units[1]) and _same_prompts(pairs)
        seeds = (0, 0 if paired or same_prompts else 1)
        first, second = (
            resampled_ratios([sum(u) for u in side], [len(u) for u in side], seed)
            for side, seed in zip(units, seeds, strict=True)
        )
        interval = middle(second - first)
    shared = [(n, i, x, y) for n, (x, y) in enumerate(pairs) for i in range(shared_steps(x, y))]
    gaps = [gap for _, i, x, y in shared for gap in _logit_gaps(x.steps[i], y.steps[i])]
    return Comparison(
        settings=differing_settings(a[0], b[0]),
        paired=paired,
        unit="prompts" if by_prompt else "steps",
        acceptance_length_a=means[0],
        acceptance_length_b=means[1],
        difference=means[1] - means[0],
        interval=interval,
        histogram_a=dict(sorted(Counter(flat[0]).items())),
        histogram_b=dict(sorted(Counter(flat[1]).items())),
        partings=[parting for place in shared if (parting := _parting(*place))],
        largest_logit_gap=max(gaps, default=None),
    )


def same_anchors(a: Trace, b: Trace) -> bool:
    return a.text_ids == b.text_ids and len(a.steps) == len(b.steps) == shared_steps(a, b)


def shared_steps(a: Trace, b: Trace) -> int:
    """How many leading steps start from the same anchor after the same text."""
    common = matching_prefix(a.text_ids, b.text_ids)
    positions = [[s.position for s in trace.steps if s.position < common] for trace in (a, b)]
    return matching_prefix(*positions)


def differing_settings(a: Trace, b: Trace) -> dict[str, tuple[Any, Any]]:
    first, second = (
        _flattened(
            {"kind": t.kind, "template_args": t.prompt.template_args}
            | t.run.model_dump(mode="json", exclude=_NOT_SETTINGS)
        )
        for t in (a, b)
    )
    both = {key: (first.get(key), second.get(key)) for key in first | second}
    return {key: pair for key, pair in both.items() if pair[0] != pair[1]}


def _flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in values.items():
        nested = isinstance(value, dict)
        flat |= _flattened(value, f"{prefix}{key}.") if nested else {prefix + key: value}
    return flat


def _same_prompts(pairs: list[tuple[Trace, Trace]]) -> bool:
    return bool(pairs) and all(x.prompt.text == y.prompt.text for x, y in pairs)


def _lengths(trace: Trace, hindsight: bool) -> list[int]:
    if not hindsight:
        return [step_length(trace, step) for step in trace.steps]
    text = trace.text_ids
    return [
        1 + matching_prefix(step.path, text[step.position + 1 : step.position + 1 + len(step.path)])
        for step in trace.steps
    ]


def _parting(number: int, index: int, a: Trace, b: Trace) -> Divergence | None:
    x, y = a.steps[index], b.steps[index]
    slot = matching_prefix(x.path, y.path)
    if slot == min(len(x.path), len(y.path)):
        return None
    names = token_text(a.tokens[x.path[slot]]), token_text(b.tokens[y.path[slot]])
    return Divergence(number, index, slot, *names, _margin(x, y, slot), _margin(y, x, slot))


def _margin(step: Step, other: Step, slot: int) -> float | None:
    own, theirs = (rank_of(step, slot, one.path[slot]) for one in (step, other))
    if not (step.walk_scores and own and theirs):
        return None
    return round(step.walk_scores[slot][own - 1] - step.walk_scores[slot][theirs - 1], 3)


def _logit_gaps(a: Step, b: Step) -> list[float]:
    if not (a.candidates and a.unary and b.candidates and b.unary):
        return []
    gaps = []
    for ids_a, row_a, ids_b, row_b in zip(
        a.candidates, a.unary, b.candidates, b.unary, strict=False
    ):
        theirs = dict(zip(ids_b, row_b, strict=True))
        gaps += [abs(x - theirs[i]) for i, x in zip(ids_a, row_a, strict=True) if i in theirs]
    return [round(max(gaps), 3)] if gaps else []
