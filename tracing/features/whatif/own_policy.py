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

from dflash2.english import quoted
from dflash2.errors import UserError, first_line
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.proposals import ANCHOR, Proposal, Propose
from tracing.format.trace import MAX_SLOTS


@dataclass(frozen=True)
class AnchorLattice:
    """The lattice at one anchor, as a user's policy sees it.

    Its arrays are copies, so nothing of a later anchor can be reached.
    """

    candidates: NDArray[np.int32]  # [S, K] token ids, best first
    unary: NDArray[np.float32] | None  # [S, K]
    scores: NDArray[np.float32]  # [S, K, K] by predecessor and candidate
    path: list[int]  # the drafter's own greedy walk
    confidence: NDArray[np.float32] | None  # [S] DSpark's


OwnPolicy = Callable[[AnchorLattice, Sequence[int]], Iterable[Any]]


def from_file(file: str, name: str) -> OwnPolicy:
    """Run the user's file, and return its function of this name."""
    if not (path := Path(file).expanduser()).is_file():
        raise UserError(f"There is no file {file}.")
    try:
        function = runpy.run_path(str(path)).get(name)
    except Exception as error:  # the user's code may raise anything
        raise UserError(f"{file} cannot be run: {_described(error)}.") from error
    if not callable(function):
        raise UserError(f"{file} has no function {quoted(name)}. Name one as FILE.py:FUNCTION.")
    return function


def proposer_of(lattices: AnswerLattices, function: OwnPolicy, name: str) -> Propose:
    """Wrap a user's policy, so that it is called as a built-in one is and its errors name it."""
    text = lattices.text.tolist()

    def propose(row: int) -> Proposal:
        lattice = _lattice_at(lattices, row)
        try:
            returned = function(lattice, text[: lattices.start + row + 1])
            drafts = list(returned) if isinstance(returned, Iterable) else None
        except Exception as error:
            raise UserError(f"The policy {name} failed: {_described(error)}.") from error
        if drafts is None:
            raise _wrong_type(name, returned)
        try:
            proposal = _proposal(drafts)
        except TypeError:
            raise _wrong_type(name, returned) from None
        if len(proposal.tokens) > MAX_SLOTS:
            raise UserError(f"The policy {name} gave more than {MAX_SLOTS} drafts in one step.")
        return proposal

    return propose


def _lattice_at(lattices: AnswerLattices, row: int) -> AnchorLattice:
    def copy(array: Any) -> Any:
        return None if array is None else array.copy()

    drafted = lattices.in_row(row)
    return AnchorLattice(
        candidates=copy(drafted.candidates),
        unary=copy(drafted.unary),
        scores=lattices.scores(row),
        path=drafted.path.tolist(),
        confidence=copy(drafted.confidence),
    )


def _proposal(drafts: list[Any]) -> Proposal:
    """A chain from token ids, or a tree from lists of them. Branches share their common start."""
    if not any(isinstance(draft, Iterable) for draft in drafts):
        return Proposal(list(map(index, drafts)))
    nodes: dict[tuple[int, int], int] = {}  # each node's index, by its parent and its token
    for branch in drafts:
        parent = ANCHOR
        for token in branch:
            parent = nodes.setdefault((parent, index(token)), len(nodes))
    return Proposal([token for _, token in nodes], [parent for parent, _ in nodes])


def _wrong_type(name: str, returned: Any) -> UserError:
    wanted = "a list of token ids, or for a tree a list of such lists"
    return UserError(f"The policy {name} must give {wanted}, not {quoted(repr(returned))}.")


def _described(error: Exception) -> str:
    """An error of the user's code in one line, with its place."""
    description = f"{type(error).__name__}: {first_line(error)}"
    if type(error) is SyntaxError:  # its message has the place already
        return description
    last_frame = traceback.extract_tb(error.__traceback__)[-1]
    return f"{description} (line {last_frame.lineno} of {Path(last_frame.filename).name})"
