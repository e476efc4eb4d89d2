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
from dflash2.proposers.interface import Lattice, Proposer
from dflash2.sampling import probability_of
from dflash2.settings import Settings

_MOST_LOGITS, _MOST_ANCHORS = 1 << 24, 64  # in one pass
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
    """For some anchors in a row: the slots of a full block, the first anchor's position, and

    ids [A, S, K + 1]   the candidates, then the greedy path
    unary [A, S, K]     scores [A, S, K, K]     confidence [A, S]     if the method has them

    and, if drafts are sampled, the chance [A, S] that each slot's is accepted, given the text and
    that it is reached: `chance`, and `unary_chance` with the selector off.
    The target reads the text once for all `sizes`. No block reaches position `limit`.
    """
    sampled, longest, last = settings.samples_drafts, max(sizes), len(text) - 1
    forcing = TeacherForcing(target, proposer, text, settings.selector, start if sampled else None)
    count = max(1, min(_MOST_ANCHORS, _MOST_LOGITS // (longest * target.config.vocab_size)))
    ids = torch.tensor([*text, *[text[-1]] * longest])
    p = _TextProbabilities(forcing, ids, start, last, settings, count) if sampled else None
    if not isinstance(forcing.session, BlockSession):
        count = 1
    q = proposer.q_along(text, start, settings) if p and isinstance(proposer, DraftModel) else None
    for first in range(start, last, count):
        anchors = range(first, min(first + count, last))
        for size in sizes:
            widths = {at: min(size, limit - at - 1) for at in anchors}
            for slots, group in groupby(anchors, widths.__getitem__):
                positions = torch.tensor(list(group))
                ahead = positions[:, None] + 1 + torch.arange(slots)
                if isinstance(forcing.session, BlockSession):
                    forcing.advance(anchors[-1])
                    found = _blocks(forcing.session, ids, positions, ahead, settings)
                else:
                    found = _one_draft(forcing, proposer, first, slots)
                    found |= {} if q is None else {"chance": q[ahead.clamp(max=last) - start - 1]}
                if p is not None:
                    own = p.of(ahead).clamp(min=1e-30)
                    found |= {k: (x / own).clamp(max=1) for k, x in found.items() if "chance" in k}
                yield size, int(positions[0]), found


def _blocks(
    session: BlockSession, ids: Tensor, positions: Tensor, ahead: Tensor, settings: Settings
) -> Tensors:
    """Here a chance is still q of the text's token."""
    proposer, device = session.proposer, session.proposer.drafter.device
    anchors, wanted, previous = (ids[at].to(device) for at in (positions, ahead, ahead - 1))
    rows = session.rows_at(anchors, positions.to(device), ahead.shape[1])
    draft = proposer.choose(anchors, *rows, session.settings, session.generator)
    found = _tensors(proposer.lattice(draft))
    if settings.samples_drafts:
        alone = replace(session.settings, selector=False)
        drafts = {"chance": draft}
        drafts["unary_chance"] = proposer.choose(anchors, *rows, alone, session.generator)
        for name, one in drafts.items():
            q = proposer.q_after(one, previous, settings)
            found[name] = (q * (one.choices == wanted[..., None])).sum(-1).cpu()
    return found


def _one_draft(forcing: TeacherForcing, proposer: Proposer, position: int, slots: int) -> Tensors:
    if (draft := forcing.draft(position, slots)) is None:
        return {}
    return {name: x[None] for name, x in _tensors(proposer.lattice(draft)).items()}


def _tensors(lattice: Lattice) -> Tensors:
    unary = None if lattice.unary is None else lattice.unary[..., :-1]
    found = {"ids": lattice.ids, "unary": unary, "scores": lattice.scores}
    found["confidence"] = lattice.confidence
    return {name: x.cpu() for name, x in found.items() if x is not None}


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
        self._forcing, self._ids, self._settings = forcing, ids, settings
        self._known, self._last, self._count = start, last, count
        self._p = torch.ones(len(ids))
        self._penalties = Penalties(settings, ids[:start].tolist())
        self._penalties.commit([int(ids[start])])

    def of(self, positions: Tensor) -> Tensor:
        while self._known < min(int(positions.max()), self._last):
            own = slice(self._known + 1, min(self._known + self._count, self._last) + 1)
            tokens = self._ids[own]
            logits = self._forcing.logits(self._known, len(tokens))
            penalized = self._penalties.apply(logits, tokens[:-1])
            judged = logits if penalized is None else penalized
            self._p[own] = probability_of(tokens.to(logits.device), judged, self._settings).cpu()
            self._penalties.commit(tokens.tolist())
            self._known += len(tokens)
        return self._p[positions]
