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
    """The proposer that picks slot by slot with a Markov head. With that off, it is DFlash."""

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
        previous = anchor[..., None]
        walked_rows = []
        picked_columns = []
        q_rows = []
        for unary in logits.split(1, dim=-2):
            walked = unary + markov(previous)
            column, q = pick(walked, settings, generator, settings.samples_drafts)
            walked_rows.append(walked)
            picked_columns.append(column)
            if q is not None:
                q_rows.append(q)
            previous = ids[column]
        columns = torch.cat(picked_columns, -1)
        return Draft(
            anchor=anchor,
            hidden=hidden,
            path=ids[columns],
            choices=ids.expand_as(logits),
            columns=columns,
            unary=logits,
            walked=torch.cat(walked_rows, -2),
            q=torch.cat(q_rows, -2) if q_rows else None,
        )

    def q_after(self, draft: Draft, previous: Tensor, settings: Settings) -> Tensor:
        markov = self.drafter.markov_head
        if markov is None or not _used_markov_head(draft):
            return super().q_after(draft, previous, settings)
        return distribution(draft.unary + markov(previous), settings)

    def lattice(self, draft: Draft) -> Lattice:
        """The top K, with the Markov head's transition scores and each slot's confidence."""
        markov = self.drafter.markov_head
        best = self.best_columns(draft)
        lattice = Lattice.of(draft, best)
        assert lattice.unary is not None
        scores = None
        if markov is not None and _used_markov_head(draft):
            before = markov.markov_w1(predecessor_ids(draft.anchor, lattice.ids[..., :-1])).float()
            after = markov.markov_w2.weight[best].float()
            scores = lattice.unary[..., None, :-1] + before @ after.mT
        confidence = None
        if self.drafter.confidence_head is not None:
            previous = torch.cat([draft.anchor[..., None], draft.path[..., :-1]], -1)
            logit = self.drafter.confidence_head(draft.hidden, previous, markov)
            confidence = logit.float().sigmoid()
        return replace(lattice, scores=scores, confidence=confidence)


def _used_markov_head(draft: Draft) -> bool:
    """Whether the head had a part in a draft. Without it, the picks come from the unary logits."""
    return draft.walked is not draft.unary
