"""N-gram lookup: copy what followed the latest earlier occurrence of the last few tokens."""

from collections.abc import Iterator, Sequence

import torch
from pydantic import Field
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.proposers.interface import Draft, WeightlessProposer
from dflash2.settings import Settings
from dflash2.target import Target


class NgramLookup(WeightlessProposer):
    """The longest match wins. With none of `min_ngram` tokens, the step drafts nothing."""

    min_ngram: int = Field(1, ge=1, le=64)
    max_ngram: int = Field(3, ge=1, le=64)

    def model_post_init(self, context: object) -> None:
        if self.min_ngram > self.max_ngram:
            raise ValueError("min_ngram must be at most max_ngram")

    def start(
        self, target: Target, settings: Settings, generator: torch.Generator, hooks: Hooks
    ) -> "NgramSession":
        return NgramSession(range(self.max_ngram, self.min_ngram - 1, -1))


class NgramSession:
    def __init__(self, sizes: Sequence[int]) -> None:
        self._sizes = sizes  # longest first
        self._text: list[int] = []
        self._follows: dict[tuple[int, ...], int] = {}  # the position after each n-gram's latest

    def extend(self, tokens: Sequence[int], features: Tensor | None) -> None:
        for token in tokens:
            after = len(self._text) + 1
            self._follows.update(dict.fromkeys(self._ngrams(token), after))
            self._text.append(token)

    def propose(self, anchor: Tensor, slots: int) -> Draft | None:
        last = int(anchor)
        start = next((self._follows[x] for x in self._ngrams(last) if x in self._follows), None)
        if start is None:
            return None
        path = anchor.new_tensor([*self._text[start : start + slots], last][:slots])
        return Draft(anchor, None, path, path[:, None], torch.zeros_like(path))

    def _ngrams(self, last: int) -> Iterator[tuple[int, ...]]:
        """Those that end in `last`, if it came next."""
        end = len(self._text) + 1
        return ((*self._text[end - size :], last) for size in self._sizes if size <= end)
