"""DSpark: each slot adds a Markov term on the pick before it, and says how confident it is."""

from dataclasses import replace

import torch
from torch import Tensor

from dflash2.model.selector import predecessor_ids
from dflash2.proposers.dflash import DFlash
from dflash2.proposers.interface import Draft, Lattice
from dflash2.sampling import distribution, pick
from dflash2.settings import Settings


class DSpark(DFlash):
    def choose(
        self,
        anchor: Tensor,
        hidden: Tensor,
        logits: Tensor,
        settings: Settings,
        generator: torch.Generator,
    ) -> Draft:
        markov = self.drafter.markov_head
        if not settings.selector or markov is None:
            return super().choose(anchor, hidden, logits, settings, generator)
        ids = self.drafter.token_ids(torch.arange(logits.shape[-1], device=logits.device))
        previous, rows, picks = anchor[..., None], [], []
        for row in logits.split(1, dim=-2):
            rows.append(row + markov(previous))
            picks.append(pick(rows[-1], settings, generator, settings.samples_drafts))
            previous = ids[picks[-1][0]]
        walked, columns = torch.cat(rows, -2), torch.cat([column for column, _ in picks], -1)
        sampled = [q for _, q in picks if q is not None]
        q = torch.cat(sampled, -2) if sampled else None
        return Draft(
            anchor, hidden, ids[columns], ids.expand_as(logits), columns, logits, walked, q
        )

    def q_after(self, draft: Draft, previous: Tensor, settings: Settings) -> Tensor:
        if (markov := self.drafter.markov_head) is None or draft.walked is draft.unary:
            return super().q_after(draft, previous, settings)
        return distribution(draft.unary + markov(previous), settings)

    def lattice(self, draft: Draft) -> Lattice:
        markov, best = self.drafter.markov_head, self.best_columns(draft)
        lattice, scores, confidence = Lattice.of(draft, best), None, None
        assert lattice.unary is not None
        if markov is not None and draft.walked is not draft.unary:
            before = markov.markov_w1(predecessor_ids(draft.anchor, lattice.ids[..., :-1])).float()
            after = markov.markov_w2.weight[best].float()
            scores = lattice.unary[..., None, :-1] + before @ after.mT
        if (head := self.drafter.confidence_head) is not None:
            previous = torch.cat([draft.anchor[..., None], draft.path[..., :-1]], -1)
            confidence = head(draft.hidden, previous, markov).float().sigmoid()
        return replace(lattice, scores=scores, confidence=confidence)
