"""Policies' steps over a set of answers, and the paired comparison of two of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.simulate import Spent, chances, spent
from tracing.format.trace import Run, Trace
from tracing.runs.tables.answer_parts import ANSWER_PARTS, step_parts
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.change import Change, over_same_prompts, over_same_text, steps_by_token
from tracing.stats.pooling import conversations
from tracing.stats.segments import Segment, segments

Floats = NDArray[np.float64]
Drafted = tuple[int, Run, Mapping[int, AnswerLattices]]  # a trace's number, and lattices by slots


@dataclass(frozen=True)
class Tallies:
    """The steps that some policies take, counted by unit.

    A unit is a conversation or, in a single answer, a token.
    """

    run: Run  # how the first answer was drafted
    policies: Sequence[Policy]  # the baseline first
    steps: Mapping[str, Floats]  # [units, whether the drafter ran, drafts verified], by policy
    by_part: Mapping[str, Floats]  # [traces, parts of an answer, steps and tokens], by policy
    sampled: frozenset[str]  # the policies whose steps are expected values, with sampled drafts
    tokens: Floats  # [units]
    recorded: Floats | None  # [units] the steps that the traces took, if their anchors are real
    recorded_segments: list[Segment]
    one_answer: bool

    @property
    def widest(self) -> int:
        """The most tokens in any policy's verify, the anchor included."""
        return max(counts.shape[2] for counts in self.steps.values())

    def change(self, before: Floats, after: Floats, most: int, stretches: int = 0) -> Change:
        """The change in tokens a step, or a ms, between two policies that spend so much by unit.

        `most` and `stretches` are as in `over_same_text`.
        """
        if self.one_answer:
            return over_same_text(before, after, most, stretches)
        return over_same_prompts((self.tokens, before), (self.tokens, after), most)


def tally(traces: TraceSet, drafted: Iterable[Drafted], policies: Sequence[Policy]) -> Tallies:
    """Run the policies along each answer. Only one answer's lattices are in memory at a time."""
    conversation_of = conversations(traces)
    one_answer = len(traces) == 1
    recorded_segments = segments(traces)  # now, since lattices may crowd its rows out of the cache
    runs = []
    sampled = set()
    counts: dict[str, list[tuple[int, Floats]]] = {policy.spec: [] for policy in policies}
    by_part = {policy.spec: np.zeros((len(traces), len(ANSWER_PARTS), 2)) for policy in policies}
    tokens = np.zeros(conversation_of.max() + 1)
    recorded = np.zeros(conversation_of.max() + 1)
    for number, run, by_slots in drafted:
        runs.append(run)
        used = {policy.spec: by_slots[policy.slots(run)] for policy in policies}
        spent_by = {policy.spec: spent(policy, used[policy.spec]) for policy in policies}
        for policy in policies:
            if chances(policy, used[policy.spec]) is not None:
                sampled.add(policy.spec)

        token_count = len(spent_by[policies[0].spec].share)
        unit_of_token = np.arange(token_count) if one_answer else np.zeros(token_count, int)
        first_unit = conversation_of[number]
        part_of_token = _parts_of_steps(traces.load(number), token_count)
        for spec, spending in spent_by.items():
            counts[spec].append((first_unit, _counted(spending, unit_of_token)))
            steps_and_tokens = np.column_stack([spending.starts, spending.gains])
            np.add.at(by_part[spec][number], part_of_token, steps_and_tokens)
        if one_answer:
            tokens = np.ones(token_count)
            recorded = _recorded_steps(traces, token_count)
        else:
            tokens[first_unit] += token_count
            recorded[first_unit] += traces.headers[number].steps
    anchors_are_real = all(header.kind == "run" or header.logged for header in traces.headers)
    return Tallies(
        run=runs[0],
        policies=policies,
        steps={spec: _by_unit(counts[spec], len(tokens)) for spec in counts},
        by_part=by_part,
        sampled=frozenset(sampled),
        tokens=tokens,
        recorded=recorded if anchors_are_real else None,
        recorded_segments=recorded_segments,
        one_answer=one_answer,
    )


def _parts_of_steps(trace: Trace, token_count: int) -> list[int]:
    """For each anchor of an answer, the place in `ANSWER_PARTS` of a step that starts there."""
    start = len(trace.prompt.token_ids)
    parts = step_parts(trace, range(start, start + token_count))
    return [ANSWER_PARTS.index(part) for part in parts]


def _recorded_steps(single_trace: TraceSet, token_count: int) -> Floats:
    """The share of a recorded step that each token took."""
    positions = single_trace.steps("position").position.to_numpy(int)
    anchors = positions - single_trace.headers[0].prompt_tokens
    return steps_by_token(np.diff(anchors, append=token_count))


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
