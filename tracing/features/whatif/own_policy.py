"""A policy that the user has written: `policy(lattice, past)` gives the drafts to verify."""

import runpy
import traceback
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from operator import index
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dflash2.errors import UserError, first_line
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.proposals import Proposal, Propose
from tracing.format.trace import MAX_SLOTS


@dataclass(frozen=True)
class AnchorLattice:
    """One anchor's. Its arrays are copies, so nothing of a later anchor can be reached."""

    candidates: NDArray[np.int32]  # [S, K] token ids, best first
    unary: NDArray[np.float32] | None  # [S, K]
    scores: NDArray[np.float32]  # [S, K, K] by predecessor and candidate
    path: list[int]  # the drafter's own greedy walk
    confidence: NDArray[np.float32] | None  # [S] DSpark's


OwnPolicy = Callable[[AnchorLattice, Sequence[int]], Iterable[Any]]


def from_file(file: str, name: str) -> OwnPolicy:
    if not (path := Path(file).expanduser()).is_file():
        raise UserError(f"There is no file {file}.")
    try:
        function = runpy.run_path(str(path)).get(name)
    except Exception as error:  # the user's code may raise anything
        raise UserError(f"{file} cannot be run: {_described(error)}.") from error
    if not callable(function):
        raise UserError(f"{file} has no function {name!r}. Name one as FILE.py:FUNCTION.")
    return function


def own(lattices: AnswerLattices, function: OwnPolicy, name: str) -> Propose:
    text = lattices.text.tolist()

    def propose(row: int) -> Proposal:
        def copy(array: Any) -> Any:
            return None if array is None else array[row, : lattices.widths[row]].copy()

        lattice = AnchorLattice(
            copy(lattices.candidates),
            copy(lattices.unary),
            lattices.scores(row),
            copy(lattices.path).tolist(),
            copy(lattices.confidence),
        )
        try:
            given = function(lattice, text[: lattices.start + row + 1])
            drafts = list(given) if isinstance(given, Iterable) else [None]
        except Exception as error:
            raise UserError(f"The policy {name} failed: {_described(error)}.") from error
        try:
            proposal = _proposal(drafts)
        except TypeError:
            wanted = "a list of token ids, or for a tree a list of such lists"
            raise UserError(f"The policy {name} must give {wanted}, not {given!r:.60}.") from None
        if len(proposal.tokens) > MAX_SLOTS:
            raise UserError(f"The policy {name} gave more than {MAX_SLOTS} drafts in one step.")
        return proposal

    return propose


def _proposal(drafts: list[Any]) -> Proposal:
    """Branches share the nodes of a common start."""
    if not any(isinstance(one, Iterable) for one in drafts):
        return Proposal(list(map(index, drafts)))
    nodes: dict[tuple[int, int], int] = {}
    for branch in drafts:
        parent = -1
        for token in branch:
            parent = nodes.setdefault((parent, index(token)), len(nodes))
    return Proposal([token for _, token in nodes], [parent for parent, _ in nodes])


def _described(error: Exception) -> str:
    last = traceback.extract_tb(error.__traceback__)[-1]
    where = f" (line {last.lineno} of {Path(last.filename).name})"
    return f"{type(error).__name__}: {first_line(error)}" + where * (type(error) is not SyntaxError)
