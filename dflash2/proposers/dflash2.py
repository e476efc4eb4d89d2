"""DFlash2: score every transition between the top K of neighbouring slots, then walk."""

import torch
from torch import Tensor

from dflash2.model.selector import at_rows, predecessor_ids, walk
from dflash2.proposers.dflash import DFlash
from dflash2.proposers.interface import Draft
from dflash2.sampling import draw, tempered, top
from dflash2.settings import Settings


class DFlash2(DFlash):
    """The proposer that walks the selector's scores. With the selector off, it is DFlash."""

    def choose(
        self,
        anchor: Tensor,
        hidden: Tensor,
        logits: Tensor,
        settings: Settings,
        generator: torch.Generator,
    ) -> Draft:
        selector = self.drafter.candidate_selector
        if not settings.selector or selector is None:
            return super().choose(anchor, hidden, logits, settings, generator)
        unary, candidates = top(logits, self.drafter.config.selector_top_k)
        scores = selector(hidden, predecessor_ids(anchor, candidates), candidates, unary)
        # Choosing for every predecessor at once leaves the walk only pointers to follow.
        q = tempered(scores, settings.temperature) if settings.samples_drafts else None
        rows, columns = walk(scores.argmax(-1) if q is None else draw(q, generator))
        return Draft(
            anchor=anchor,
            hidden=hidden,
            path=candidates.gather(-1, columns[..., None])[..., 0],
            choices=candidates,
            columns=columns,
            unary=unary,
            walked=at_rows(scores, rows),
            q=None if q is None else at_rows(q, rows),
            scores=scores,
        )

    def q_after(self, draft: Draft, previous: Tensor, settings: Settings) -> Tensor:
        if draft.scores is None:
            return super().q_after(draft, previous, settings)
        is_previous = predecessor_ids(draft.anchor, draft.choices) == previous[..., None]
        rows = is_previous.int().argmax(-1)
        return tempered(at_rows(draft.scores, rows), settings.temperature)

    def best_columns(self, draft: Draft) -> Tensor:
        if draft.scores is None:
            return super().best_columns(draft)
        all_columns = torch.arange(draft.choices.shape[-1], device=draft.choices.device)
        return all_columns.expand_as(draft.choices)
