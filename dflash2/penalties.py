"""Repetition, frequency and presence penalties, in that order, as vLLM defines them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from dflash2.settings import Settings


class Penalties:
    """The tokens of one text so far, and what they cost the next."""

    def __init__(self, settings: Settings, prompt: Sequence[int]) -> None:
        self._settings = settings
        self._prompt = torch.tensor(sorted(set(prompt)))
        self._answer: list[int] = []

    def commit(self, tokens: Sequence[int]) -> None:
        """Add tokens to the answer so far."""
        self._answer += tokens

    def apply(self, logits: Tensor, path: Tensor | None = None) -> Tensor | None:
        """Logits [S + 1, V] with the penalties, or None if there are none.

        Row i is what plain decoding would have after the first i tokens of `path` [S].
        """
        settings = self._settings
        device = logits.device
        if not settings.penalizes:
            return None
        logits = logits.float()
        answer = torch.tensor(self._answer, dtype=torch.long).to(device)
        added = torch.zeros_like(logits)  # by row, the uses that the row before has not seen
        added[0].index_add_(0, answer, added.new_ones(len(answer)))
        if path is not None:
            added[1:].scatter_(1, path.to(device)[:, None], 1.0)
        uses = added.cumsum(0)
        in_text = (uses > 0).index_fill_(1, self._prompt.to(device), True)
        scale = settings.repetition_penalty
        lowered = torch.where(logits > 0, logits / scale, logits * scale)
        logits = torch.where(in_text, lowered, logits)
        return logits - settings.frequency_penalty * uses - settings.presence_penalty * (uses > 0)
