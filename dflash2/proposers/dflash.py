"""DFlash: each slot picks alone, from the whole vocabulary."""

import torch
from torch import Tensor

from dflash2.proposers.block import BlockProposer
from dflash2.proposers.interface import Draft
from dflash2.sampling import distribution, pick
from dflash2.settings import Settings


class DFlash(BlockProposer):
    """The proposer that picks from each slot's logits alone."""

    def choose(
        self,
        anchor: Tensor,
        hidden: Tensor,
        logits: Tensor,
        settings: Settings,
        generator: torch.Generator,
    ) -> Draft:
        ids = self.drafter.token_ids(torch.arange(logits.shape[-1], device=logits.device))
        columns, q = pick(logits, settings, generator, settings.samples_drafts)
        return Draft(
            anchor=anchor,
            hidden=hidden,
            path=ids[columns],
            choices=ids.expand_as(logits),
            columns=columns,
            unary=logits,
            walked=logits,
            q=q,
        )

    def q_after(self, draft: Draft, previous: Tensor, settings: Settings) -> Tensor:
        assert draft.unary is not None
        return distribution(draft.unary, settings)
