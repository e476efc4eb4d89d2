"""Working an answer out from a redacted DSpark trace, with nothing but the drafter's weights.

A score less its unary logit is the Markov term: the product of a row of each of two tables.
"""

import functools

import numpy as np
from safetensors.torch import load_file
from scipy.spatial import KDTree

from tests.released.releases import ROOT

ROUNDING = 0.0011  # two numbers with three decimals
# Pairs of common tokens, such as "," and ".", of which some slot is likely to hold one.
COMMON_PAIRS = ((28, 30), (260, 253), (282, 281), (284, 28), (260, 28), (216, 260))


@functools.cache
def markov_tables():
    """Return the vectors of each token as a predecessor, and as a successor."""
    weights = load_file(ROOT / "assets/drafters/dspark/model.safetensors")
    return [weights[f"markov_head.markov_w{side}.weight"].float().numpy() for side in (1, 2)]


@functools.cache
def terms_before(pair):
    """Return a tree of every token's two terms as the predecessor of this pair."""
    predecessors, successors = markov_tables()
    return KDTree(predecessors @ successors[list(pair)].T)


def first_foothold(grids):
    """Return a slot and its predecessors, found by taking two of its columns for a common pair."""
    for pair in COMMON_PAIRS:
        for slot, grid in grids.items():
            first, second = np.nonzero(~np.eye(len(grid), dtype=bool))
            points = np.stack([grid.T[first], grid.T[second]], axis=-1)  # [column pairs, rows, 2]
            gaps, tokens = terms_before(pair).query(points, p=np.inf, distance_upper_bound=ROUNDING)
            fitting = np.flatnonzero(np.isfinite(gaps).all(axis=1))
            if len(fitting):
                return slot, tokens[fitting[0]]
    return None


def best_fits(terms, table, known):
    """Return for each row of terms the token whose products with `known` fit it best."""
    products = table @ known.T
    return [int(abs(products - row).sum(axis=1).argmin()) for row in terms]


def candidates_of(step):
    """Return the real ids of a step's candidates, by slot, as far as they can be worked out."""
    predecessors, successors = markov_tables()
    scores = step.get("scores") or []
    grids = {slot: np.array(scores[slot]) - step["unary"][slot] for slot in range(1, len(scores))}
    foothold = first_foothold(grids)
    if foothold is None:
        return {}
    start, before_start = foothold
    ids = {start - 1: before_start}
    for slot in range(start, len(scores)):
        ids[slot] = best_fits(grids[slot].T, successors, predecessors[ids[slot - 1]])
    for slot in range(start, 0, -1):
        ids[slot - 1] = best_fits(grids[slot], predecessors, successors[ids[slot]])
    return ids


def real_ids(steps):
    """Return the real id behind each of a redacted trace's ids that can be worked out."""
    real = {}
    for step in steps:
        for slot, tokens in candidates_of(step).items():
            real |= dict(zip(step["candidates"][slot], tokens, strict=True))
    return real


def confirmed_drafts(slots, trace):
    """Count the rows of a table of slots whose numbers confirm a right guess at the draft."""
    predecessors, successors = markov_tables()
    terms = []
    for step in trace.steps:
        for before, draft in zip([step.anchor, *step.path], step.path, strict=False):
            terms.append(predecessors[before] @ successors[draft])
    return int((abs(slots.score - slots.unary - terms) <= ROUNDING).sum())
