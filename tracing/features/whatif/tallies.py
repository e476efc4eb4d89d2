"""Policies' steps over a set of answers, and the paired comparison of two of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.simulate import Spent, chances, spent
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.intervals import Interval, interval, over_steps, ratio_interval
from tracing.stats.pooling import conversations

Floats = NDArray[np.float64]
Drafted = tuple[int, Run, Mapping[int, AnswerLattices]]  # a trace's number, and lattices by slots


@dataclass(frozen=True)
class Tallies:
    """A unit is a conversation or, in a single answer, a stretch as long as a usual step."""

    run: Run  # how the first answer was drafted
    policies: Sequence[Policy]  # the baseline first
    steps: Mapping[str, Floats]  # [units, whether the drafter ran, drafts verified], by policy
    sampled: frozenset[str]  # the policies whose steps are expected values, with sampled drafts
    tokens: Floats  # [units]
    recorded: Floats | None  # [units] the steps that the traces took, if their anchors are real
    one_answer: bool

    @property
    def widest(self) -> int:
        """The most tokens in any policy's verify, the anchor included."""
        return max(counts.shape[2] for counts in self.steps.values())

    def ratio_interval(self, top: Floats, bottom: Floats) -> Interval | None:
        """Of the totals of two figures by unit. None where no interval holds."""
        if not self.one_answer:
            found = ratio_interval(top, bottom)
        else:
            ratio = top.sum() / bottom.sum()
            found = interval(over_steps((top - ratio * bottom) / bottom.mean() + ratio))
        return found if found and found[0] > 0 else None


def tally(traces: TraceSet, drafted: Iterable[Drafted], policies: Sequence[Policy]) -> Tallies:
    """Only one answer's lattices are in memory at a time."""
    groups, runs, sampled = conversations(traces), [], set()
    counts: dict[str, list[tuple[int, Floats]]] = {policy.spec: [] for policy in policies}
    tokens, recorded = (np.zeros(groups.max() + 1) for _ in range(2))
    one = len(traces) == 1
    for number, run, by_slots in drafted:
        runs.append(run)
        used = {policy.spec: by_slots[policy.slots(run)] for policy in policies}
        each = {policy.spec: spent(policy, used[policy.spec]) for policy in policies}
        sampled |= {x.spec for x in policies if chances(x, used[x.spec]) is not None}
        first = each[policies[0].spec].share
        bins = np.arange(len(first)) * (round(first.sum()) if one else 1) // len(first)
        for spec, own in each.items():
            counts[spec].append((groups[number], _counted(own, bins)))
        if one:
            lengths = np.diff(_anchors(traces), append=len(first))
            tokens, recorded = (
                np.bincount(bins) * 1.0,
                np.bincount(bins, np.repeat(1 / lengths, lengths)),
            )
        else:
            tokens[groups[number]] += len(first)
            recorded[groups[number]] += traces.headers[number].steps
    real = all(header.kind == "run" or header.logged for header in traces.headers)
    steps = {spec: _by_unit(parts, len(tokens)) for spec, parts in counts.items()}
    return Tallies(
        runs[0], policies, steps, frozenset(sampled), tokens, recorded if real else None, one
    )


def _anchors(one: TraceSet) -> NDArray[np.int64]:
    return one.steps("position").position.to_numpy(int) - one.headers[0].prompt_tokens


def _counted(own: Spent, bins: NDArray[np.int64]) -> Floats:
    counts = np.zeros((bins[-1] + 1, 2, own.verified.max() + 1))
    np.add.at(counts, (bins, own.drafted, own.verified), own.share)
    return counts


def _by_unit(parts: Sequence[tuple[int, Floats]], units: int) -> Floats:
    whole = np.zeros((units, 2, max(counts.shape[2] for _, counts in parts)))
    for first, counts in parts:
        whole[first : first + len(counts), :, : counts.shape[2]] += counts
    return whole
