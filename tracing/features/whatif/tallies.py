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
    """The steps that some policies take, counted by unit.

    A unit is a conversation or, in a single answer, a stretch as long as a usual step.
    """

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
        """The interval of the ratio of two figures' totals, given by unit. None if none holds."""
        if self.one_answer:
            ratio = top.sum() / bottom.sum()
            bounds = interval(over_steps((top - ratio * bottom) / bottom.mean() + ratio))
        else:
            bounds = ratio_interval(top, bottom)
        return bounds if bounds and bounds[0] > 0 else None


def tally(traces: TraceSet, drafted: Iterable[Drafted], policies: Sequence[Policy]) -> Tallies:
    """Run the policies along each answer. Only one answer's lattices are in memory at a time."""
    conversation_of = conversations(traces)
    one_answer = len(traces) == 1
    runs = []
    sampled = set()
    parts: dict[str, list[tuple[int, Floats]]] = {policy.spec: [] for policy in policies}
    tokens = np.zeros(conversation_of.max() + 1)
    recorded = np.zeros(conversation_of.max() + 1)
    for number, run, by_slots in drafted:
        runs.append(run)
        used = {policy.spec: by_slots[policy.slots(run)] for policy in policies}
        spent_by = {policy.spec: spent(policy, used[policy.spec]) for policy in policies}
        for policy in policies:
            if chances(policy, used[policy.spec]) is not None:
                sampled.add(policy.spec)

        baseline_shares = spent_by[policies[0].spec].share
        token_count = len(baseline_shares)
        unit_count = round(baseline_shares.sum()) if one_answer else 1
        unit_of_token = np.arange(token_count) * unit_count // token_count
        first_unit = conversation_of[number]
        for spec, spending in spent_by.items():
            parts[spec].append((first_unit, _counted(spending, unit_of_token)))
        if one_answer:
            tokens = np.bincount(unit_of_token).astype(float)
            recorded = _recorded_steps(traces, unit_of_token)
        else:
            tokens[first_unit] += token_count
            recorded[first_unit] += traces.headers[number].steps
    anchors_are_real = all(header.kind == "run" or header.logged for header in traces.headers)
    return Tallies(
        run=runs[0],
        policies=policies,
        steps={spec: _by_unit(parts[spec], len(tokens)) for spec in parts},
        sampled=frozenset(sampled),
        tokens=tokens,
        recorded=recorded if anchors_are_real else None,
        one_answer=one_answer,
    )


def _recorded_steps(single_trace: TraceSet, unit_of_token: NDArray[np.int64]) -> Floats:
    """The steps that a trace took in each unit. A step is shared evenly among its tokens."""
    positions = single_trace.steps("position").position.to_numpy(int)
    anchors = positions - single_trace.headers[0].prompt_tokens
    lengths = np.diff(anchors, append=len(unit_of_token))
    shares = np.repeat(1 / lengths, lengths)
    return np.bincount(unit_of_token, weights=shares).astype(float)


def _counted(spending: Spent, unit_of_token: NDArray[np.int64]) -> Floats:
    """One answer's steps as [units, whether the drafter ran, drafts verified]."""
    counts = np.zeros((unit_of_token[-1] + 1, 2, spending.verified.max() + 1))
    np.add.at(counts, (unit_of_token, spending.drafted, spending.verified), spending.share)
    return counts


def _by_unit(parts: Sequence[tuple[int, Floats]], units: int) -> Floats:
    """Add up the answers' counts, each of which comes with the unit where it begins."""
    whole = np.zeros((units, 2, max(counts.shape[2] for _, counts in parts)))
    for first_unit, counts in parts:
        whole[first_unit : first_unit + len(counts), :, : counts.shape[2]] += counts
    return whole
