"""N-gram lookup: copy what followed the latest earlier occurrence of the last few tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import Field
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.target import Target
from dflash2.proposers.interface import Draft, SimpleProposer
from dflash2.proposers.lookup import Lookup
from dflash2.settings import Settings


class NgramLookup(SimpleProposer):
    """The proposer that copies from the text so far.

    The longest match wins. With none of `min_ngram` tokens, the step drafts nothing.
    """

    min_ngram: int = Field(1, ge=1, le=64)
    max_ngram: int = Field(3, ge=1, le=64)

    def model_post_init(self, context: object) -> None:
        if self.min_ngram > self.max_ngram:
            raise ValueError("min_ngram must be at most max_ngram")

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> "NgramSession":
        return NgramSession(Lookup(self.min_ngram, self.max_ngram))


@dataclass(frozen=True)
class NgramSession:
    """The n-gram index of one text."""

    lookup: Lookup

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        self.lookup.extend(tokens)

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        drafts = self.lookup.after(int(anchor), slots)
        if not drafts:
            return None
        path = anchor.new_tensor(drafts)
        # Each slot has one choice: the token that was copied.
        return Draft(anchor, None, path, choices=path[:, None], columns=torch.zeros_like(path))
