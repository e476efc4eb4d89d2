"""Drafting once at every position of a known answer.

A lattice depends only on the text before its anchor and on the block's size. So with all of them,
any way of drafting can be run along the answer with no model.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import torch
from torch import Tensor

from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model.target import Target
from dflash2.penalties import Penalties
from dflash2.proposers.block import BlockSession
from dflash2.proposers.draft_model import DraftModel
from dflash2.proposers.interface import Draft, Lattice, Proposer
from dflash2.sampling import probability_of
from dflash2.settings import Settings

_MOST_LOGITS = 1 << 24  # in one pass of the drafter
_MOST_ANCHORS = 64
_CHANCES = ("chance", "unary_chance")
Tensors = dict[str, Tensor]


@torch.inference_mode()
def drafted_everywhere(
    target: Target,
    proposer: Proposer,
    text: Sequence[int],
    start: int,
    limit: int,
    sizes: Sequence[int],
    settings: Settings,
) -> Iterator[tuple[int, int, Tensors]]:
    """Draft at every anchor from `start` on, with a block of each of the `sizes`, in slots.

    For A anchors in a row, this yields the size, the first anchor's position, and these tensors:

        ids           [A, S, K + 1]  the candidates, then the greedy path
        unary         [A, S, K]      if the method has them, like the next two
        scores        [A, S, K, K]
        confidence    [A, S]
        chance        [A, S]         if drafts are sampled: the chance that a slot's draft is
                                     accepted, given the text and that the slot is reached
        unary_chance  [A, S]         the same, with the selector off

    The target reads the text once for all sizes. No block reaches position `limit`.
    """
    sampled = settings.samples_drafts
    longest = max(sizes)
    last = len(text) - 1
    forcing = TeacherForcing(target, proposer, text, start, settings.selector, with_logits=sampled)
    at_once = max(1, min(_MOST_ANCHORS, _MOST_LOGITS // (longest * target.config.vocab_size)))
    ids = torch.tensor([*text, *[text[-1]] * longest])  # padded, so that every slot has a token
    p = _TextProbabilities(forcing, ids, start, last, settings, at_once) if sampled else None
    q = None
    if sampled and isinstance(proposer, DraftModel):
        q = proposer.q_along(text, start, settings)
    if not isinstance(forcing.session, BlockSession):
        at_once = 1

    for first in range(start, last, at_once):
        anchors = range(first, min(first + at_once, last))
        for size in sizes:
            for slots, positions in _grouped_by_slots(anchors, size, limit):
                ahead = positions[:, None] + 1 + torch.arange(slots)  # the slots' positions
                if isinstance(forcing.session, BlockSession):
                    forcing.advance(anchors[-1])
                    tensors = _draft_blocks(forcing.session, ids, positions, ahead, settings)
                else:
                    tensors = _draft_once(forcing, proposer, first, slots)
                    if q is not None:
                        tensors["chance"] = q[ahead.clamp(max=last) - start - 1]
                if p is not None:
                    _turn_q_into_chances(tensors, p.at(ahead))
                yield size, int(positions[0]), tensors


def _grouped_by_slots(anchors: range, size: int, limit: int) -> Iterator[tuple[int, Tensor]]:
    """Each number of slots with its anchors. Near `limit`, a block has fewer than `size`."""
    for slots, group in groupby(anchors, lambda anchor: min(size, limit - anchor - 1)):
        yield slots, torch.tensor(list(group))


def _turn_q_into_chances(tensors: Tensors, p: Tensor) -> None:
    """Replace q of each token of the text by min(1, q / p): the chance that it came as a draft."""
    p = p.clamp(min=1e-30)
    for name in _CHANCES:
        if name in tensors:
            tensors[name] = (tensors[name] / p).clamp(max=1)


def _draft_blocks(
    session: BlockSession, ids: Tensor, positions: Tensor, ahead: Tensor, settings: Settings
) -> Tensors:
    """The tensors of a block at each of the `positions`. The chances still hold only q."""
    proposer = session.proposer
    device = proposer.drafter.device
    anchors = ids[positions].to(device)
    wanted = ids[ahead].to(device)
    previous = ids[ahead - 1].to(device)

    def q_of_text(draft: Draft) -> Tensor:
        q = proposer.q_after(draft, previous, settings)
        return (q * (draft.choices == wanted[..., None])).sum(-1).cpu()

    hidden, logits = session.rows_at(anchors, positions.to(device), ahead.shape[1])
    draft = proposer.choose(anchors, hidden, logits, session.settings, session.generator)
    tensors = _lattice_tensors(proposer.lattice(draft))
    if settings.samples_drafts:
        no_selector = replace(session.settings, selector=False)
        unary_draft = proposer.choose(anchors, hidden, logits, no_selector, session.generator)
        tensors["chance"] = q_of_text(draft)
        tensors["unary_chance"] = q_of_text(unary_draft)
    return tensors


def _draft_once(forcing: TeacherForcing, proposer: Proposer, position: int, slots: int) -> Tensors:
    """The tensors of one anchor's draft, or none if the proposer drafts nothing there."""
    draft = forcing.draft(position, slots)
    if draft is None:
        return {}
    tensors = _lattice_tensors(proposer.lattice(draft))
    return {name: tensor[None] for name, tensor in tensors.items()}


def _lattice_tensors(lattice: Lattice) -> Tensors:
    tensors = {
        "ids": lattice.ids,
        "unary": None if lattice.unary is None else lattice.unary[..., :-1],
        "scores": lattice.scores,
        "confidence": lattice.confidence,
    }
    return {name: tensor.cpu() for name, tensor in tensors.items() if tensor is not None}


class _TextProbabilities:
    """The target's p of each token of the answer, read `count` at a time as they are needed."""

    def __init__(
        self,
        forcing: TeacherForcing,
        ids: Tensor,
        start: int,
        last: int,
        settings: Settings,
        count: int,
    ) -> None:
        self._forcing = forcing
        self._ids = ids
        self._settings = settings
        self._known = start  # the last position that needs no more reading
        self._last = last
        self._count = count
        self._p = torch.ones(len(ids))
        self._penalties = Penalties(settings, ids[:start].tolist())
        self._penalties.commit([int(ids[start])])

    def at(self, positions: Tensor) -> Tensor:
        """The p of the tokens at these positions. Past the text's end it is 1."""
        while self._known < min(int(positions.max()), self._last):
            self._read_chunk()
        return self._p[positions]

    def _read_chunk(self) -> None:
        chunk = slice(self._known + 1, min(self._known + self._count, self._last) + 1)
        tokens = self._ids[chunk]
        logits = self._forcing.logits(self._known, len(tokens))
        penalized = self._penalties.apply(logits, tokens[:-1])
        judged = logits if penalized is None else penalized
        self._p[chunk] = probability_of(tokens.to(logits.device), judged, self._settings).cpu()
        self._penalties.commit(tokens.tolist())
        self._known += len(tokens)
