"""Running one policy along one answer. Its anchors fall where a real run's would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.proposals import ANCHOR, Proposal
from tracing.format.consistency import matching_prefix

_KINDS_THAT_SAMPLE = ("chain", "block", "verify", "no-selector")


class SimulatedStep(NamedTuple):
    """One step of a policy, whose anchor is that of `row` in the lattices."""

    row: int
    proposal: Proposal
    accepted: Sequence[int]  # the indices of the proposal's tokens that the text follows
    length: int  # the tokens that it gains


class Spent(NamedTuple):
    """What a policy spends on each token of an answer but the first."""

    share: NDArray[np.float64]  # the share of a step that the token takes
    verified: NDArray[np.int64]  # the drafts that this step verifies
    drafted: NDArray[np.int64]  # 1 if the drafter runs for this step, else 0
    starts: NDArray[np.float64]  # the chance that the token is the first of a step
    gains: NDArray[np.float64]  # that chance, times the tokens which such a step gives


def steps_of(policy: Policy, lattices: AnswerLattices) -> Iterator[SimulatedStep]:
    """Yield the steps that a policy takes along an answer, with greedy drafts.

    On a sampled text they are exact too, since the text is the target's draw.
    """
    propose = policy.start(lattices)
    answer = lattices.text[lattices.start :].tolist()
    row = 0
    while row < len(lattices):
        proposal = propose(row)
        accepted = followed(proposal, answer[row + 1 : row + 1 + len(proposal.tokens)])
        length = min(len(accepted) + 1, len(lattices) - row)
        yield SimulatedStep(row, proposal, accepted, length)
        row += length


def followed(proposal: Proposal, ahead: Sequence[int]) -> Sequence[int]:
    """The indices of the proposal's tokens that the text ahead follows."""
    if proposal.parents is None:
        return range(matching_prefix(proposal.tokens, ahead))
    edges = zip(proposal.parents, proposal.tokens, strict=True)
    node_at = {edge: node for node, edge in enumerate(edges)}
    nodes = [ANCHOR]
    for token in ahead:
        if (node := node_at.get((nodes[-1], token))) is None:
            break
        nodes.append(node)
    return nodes[1:]


def chances(policy: Policy, lattices: AnswerLattices) -> NDArray[np.float32] | None:
    """The chance [T, slots verified] that a slot is accepted if it is reached.

    None unless a real run of this policy would sample its drafts.
    """
    if lattices.chance is None or policy.kind not in _KINDS_THAT_SAMPLE:
        return None
    if policy.kind == "no-selector" and lattices.unary_chance is not None:
        return lattices.unary_chance
    if policy.kind == "verify":
        return lattices.chance[:, : policy.argument]
    return lattices.chance


def spent(policy: Policy, lattices: AnswerLattices) -> Spent:
    """What a policy spends along an answer. With sampled drafts, these are expected values."""
    if (chance := chances(policy, lattices)) is not None:
        return _expected(chance, np.minimum(lattices.widths, chance.shape[1]).astype(int))
    rows = [
        (step.length, len(step.proposal.tokens), not step.proposal.looked_up)
        for step in steps_of(policy, lattices)
    ]
    lengths, verified, drafted = np.array(rows, int).reshape(-1, 3).T
    gains = np.zeros(len(lattices))
    gains[lengths.cumsum() - lengths] = lengths
    return Spent(
        share=np.repeat(1 / lengths, lengths),
        verified=np.repeat(verified, lengths),
        drafted=np.repeat(drafted, lengths),
        starts=np.sign(gains),
        gains=gains,
    )


def _expected(chance: NDArray[np.float32], widths: NDArray[np.int64]) -> Spent:
    """What sampled drafts spend on average.

    A token's share is the probability that a step starts at the token before it.
    """
    count, slots = chance.shape
    alive = np.zeros((count, slots + 2))  # the chance that at least so many drafts are accepted
    alive[:, 0] = 1
    alive[:, 1:-1] = np.cumprod(chance * (np.arange(slots) < widths[:, None]), axis=1)
    ends = alive[:, :-1] - alive[:, 1:]  # the chance that exactly so many are
    starts = np.zeros(count + slots + 1)
    starts[0] = 1
    for row in range(count):
        starts[row + 1 : row + slots + 2] += starts[row] * ends[row]
    starts = starts[:count]
    tokens_left = count - np.arange(count)
    lengths = np.minimum(np.arange(1, slots + 2), tokens_left[:, None])
    gains = starts * (ends * lengths).sum(1)
    return Spent(starts, widths, np.ones(count, int), starts, gains)
