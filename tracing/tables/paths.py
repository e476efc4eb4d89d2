"""Other paths through one recorded lattice, as a candidate's column for each slot."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tracing.format.trace import Step

Scores = NDArray[np.float64]  # [S, K, K]; slot 0's one row is repeated


def score_array(step: Step) -> Scores | None:
    if not step.scores:
        return None
    first, *rest = step.scores
    # NaN wins an argmax in PyTorch, so it does here.
    return np.nan_to_num(
        np.array([first * len(first[0]), *rest]), nan=1e30, posinf=1e30, neginf=-1e30
    )


def walk(scores: Scores, k: int | None = None) -> list[int]:
    """The greedy walk among each slot's first k candidates."""
    columns = [0]
    for choices in scores[:, :k, :k].argmax(-1).tolist():
        columns.append(choices[columns[-1]])
    return columns[1:]


def viterbi(scores: Scores) -> list[int]:
    """The path with the highest total."""
    totals, pointers = scores[0, 0], []
    for grid in scores[1:]:
        joined = totals[:, None] + grid
        pointers.append(joined.argmax(0))
        totals = joined.max(0)
    columns = [int(totals.argmax())]
    for back in reversed(pointers):
        columns.append(int(back[columns[-1]]))
    return columns[::-1]


def log_softmax(scores: Scores) -> Scores:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def oracle(candidates: Sequence[Sequence[int]], text: Sequence[int]) -> list[int]:
    """The committed text, for as long as the candidates hold it."""
    columns = []
    for row, token in zip(candidates, text, strict=False):
        if token not in row:
            break
        columns.append(row.index(token))
    return columns
