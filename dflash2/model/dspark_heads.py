"""DSpark's heads: a Markov term on the previous token, and a confidence for each slot."""

import torch
from torch import Tensor, nn


class MarkovHead(nn.Module):
    """A low-rank table of what the previous token adds to each logit. A new one adds nothing."""

    def __init__(self, vocab_size: int, draft_vocab_size: int, rank: int) -> None:
        super().__init__()
        self.markov_w1 = nn.Embedding(vocab_size, rank)
        self.markov_w2 = nn.Linear(rank, draft_vocab_size, bias=False)
        nn.init.zeros_(self.markov_w2.weight)

    def forward(self, previous: Tensor) -> Tensor:
        """What each previous token [...] adds to the logits [..., draft vocabulary]."""
        return self.markov_w2(self.markov_w1(previous))


class ConfidenceHead(nn.Module):
    """The logit of "this slot will be accepted if it is reached". It never changes a token."""

    def __init__(self, hidden_size: int, markov_rank: int) -> None:
        super().__init__()
        self.reads_markov = markov_rank > 0
        self.proj = nn.Linear(hidden_size + markov_rank, 1)

    def forward(self, hidden: Tensor, previous: Tensor, markov: MarkovHead | None) -> Tensor:
        if self.reads_markov and markov is not None:
            hidden = torch.cat([hidden, markov.markov_w1(previous)], dim=-1)
        return self.proj(hidden)[..., 0]
