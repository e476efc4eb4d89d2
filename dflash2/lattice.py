"""A draft as a lattice of K candidates a slot. Decoding never needs this; observers ask for it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.drafter import Drafter
from dflash2.drafting import Draft
from dflash2.sampling import top
from dflash2.selector import predecessor_ids

DEFAULT_TOP_K = 16


@dataclass(frozen=True)
class Lattice:
    """Each [S, K + 1] tensor has the candidates, best first, and then the path's own token."""

    ids: Tensor
    unary: Tensor
    walked: Tensor
    q: Tensor
    scores: Tensor | None  # [S, K, K]
    confidence: Tensor | None  # [S]


def lattice_of(drafter: Drafter, draft: Draft) -> Lattice:
    """DFlash and DSpark pick from the whole vocabulary; their lattice shows its top K."""
    scores, markov, device = draft.scores, drafter.markov_head, draft.path.device
    if scores is not None:
        best = torch.arange(scores.shape[-1], device=device).expand(len(scores), -1)
    else:
        k = min(drafter.config.selector_top_k or DEFAULT_TOP_K, draft.unary.shape[-1])
        best = top(draft.unary, k)[1]
    columns = torch.cat([best, draft.columns[:, None]], dim=1)
    ids, unary = draft.choices.gather(1, columns), draft.unary.gather(1, columns).float()
    if markov is not None and draft.walked is not draft.unary:
        before = markov.markov_w1(predecessor_ids(draft.anchor, ids[:, :-1])).float()
        scores = unary[:, None, :-1] + before @ markov.markov_w2.weight[best].float().mT
    confidence = None
    if drafter.confidence_head is not None:
        previous = torch.cat([draft.anchor.view(1), draft.path[:-1]])
        confidence = drafter.confidence_head(draft.hidden, previous, markov).float().sigmoid()
    q = (columns == columns[:, -1:]).float() if draft.q is None else draft.q.gather(1, columns)
    return Lattice(ids, unary, draft.walked.gather(1, columns).float(), q, scores, confidence)
