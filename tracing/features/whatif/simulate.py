"""Running one policy along one answer. Its anchors fall where a real run's would."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy
from tracing.features.whatif.proposals import Proposal
from tracing.format.consistency import matching_prefix


class SimulatedStep(NamedTuple):
    row: int
    proposal: Proposal
    accepted: Sequence[int]  # the indices of the proposal's tokens that the text follows
    length: int  # the tokens that it gains


class Spent(NamedTuple):
    """For each token of an answer but the first: the share of a step that it takes, the drafts
    that this step verifies, and whether the drafter runs for it."""

    share: NDArray[np.float64]
    verified: NDArray[np.int64]
    drafted: NDArray[np.int64]


def steps_of(policy: Policy, lattices: AnswerLattices) -> Iterator[SimulatedStep]:
    """With greedy drafts. On a sampled text that is exact too: the text is the target's draw."""
    propose, answer, row = policy.start(lattices), lattices.text[lattices.start :].tolist(), 0
    while row < len(lattices):
        proposal = propose(row)
        accepted = followed(proposal, answer[row + 1 : row + 1 + len(proposal.tokens)])
        length = min(len(accepted) + 1, len(lattices) - row)
        yield SimulatedStep(row, proposal, accepted, length)
        row += length


def followed(proposal: Proposal, ahead: Sequence[int]) -> Sequence[int]:
    if proposal.parents is None:
        return range(matching_prefix(proposal.tokens, ahead))
    children = {
        pair: i for i, pair in enumerate(zip(proposal.parents, proposal.tokens, strict=True))
    }
    nodes = [-1]
    for token in ahead:
        if (node := children.get((nodes[-1], token))) is None:
            break
        nodes.append(node)
    return nodes[1:]


def chances(policy: Policy, lattices: AnswerLattices) -> NDArray[np.float32] | None:
    """[T, slots verified], for a policy that a real run would sample its drafts in."""
    if lattices.chance is None or policy.kind not in ("chain", "block", "verify", "no-selector"):
        return None
    if policy.kind == "no-selector" and lattices.unary_chance is not None:
        return lattices.unary_chance
    return lattices.chance[:, : policy.argument if policy.kind == "verify" else None]


def spent(policy: Policy, lattices: AnswerLattices) -> Spent:
    if (chance := chances(policy, lattices)) is not None:
        return _expected(chance, np.minimum(lattices.widths, chance.shape[1]).astype(int))
    rows = [
        (step.length, len(step.proposal.tokens), not step.proposal.looked_up)
        for step in steps_of(policy, lattices)
    ]
    lengths, verified, drafted = np.array(rows, int).reshape(-1, 3).T
    return Spent(*(np.repeat(column, lengths) for column in (1 / lengths, verified, drafted)))


def _expected(chance: NDArray[np.float32], widths: NDArray[np.int64]) -> Spent:
    """A token's share is the probability that a step starts at the token before it."""
    count, slots = chance.shape
    alive = np.zeros((count, slots + 2))
    alive[:, 0] = 1
    alive[:, 1:-1] = np.cumprod(chance * (np.arange(slots) < widths[:, None]), axis=1)
    ends = alive[:, :-1] - alive[:, 1:]  # by the number of drafts accepted
    starts = np.zeros(count + slots + 1)
    starts[0] = 1
    for row in range(count):
        starts[row + 1 : row + slots + 2] += starts[row] * ends[row]
    return Spent(starts[:count], widths, np.ones(count, int))
