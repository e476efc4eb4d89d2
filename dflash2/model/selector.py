"""DFlash2's candidate selector: transition scores between slots, and the walk over them."""

import torch
from torch import Tensor, nn

from dflash2.model.compiled import compiled_on_cuda


@compiled_on_cuda
def pair_scores(unary: Tensor, predecessors: Tensor, gate: Tensor, successors: Tensor) -> Tensor:
    """score[p, c] = unary[c] + sum over r of predecessors[p, r] * gate[r] * successors[c, r]."""
    gated = predecessors.float() * gate.float()[..., None, :]
    return unary.float()[..., None, :] + gated @ successors.float().transpose(-1, -2)


def predecessor_ids(anchor: Tensor, candidates: Tensor) -> Tensor:
    """Each slot's K possible predecessors [..., S, K]. In slot 0 they are all the anchor."""
    first = anchor[..., None, None].expand_as(candidates[..., :1, :])
    return torch.cat([first, candidates[..., :-1, :]], dim=-2)


def at_rows(grids: Tensor, rows: Tensor) -> Tensor:
    """From grids [..., K, K], one row each: [..., K]."""
    return grids.take_along_dim(rows[..., None, None], dim=-2)[..., 0, :]


class Selector(nn.Module):
    """Scores each candidate of a slot after each token that could come before it."""

    def __init__(self, vocab_size: int, hidden_size: int, rank: int) -> None:
        super().__init__()
        self.hidden_projection = nn.Linear(hidden_size, rank, bias=False)
        self.predecessor_codebook = nn.Parameter(torch.randn(vocab_size, rank))
        self.successor_codebook = nn.Parameter(torch.zeros(vocab_size, rank))

    def forward(
        self, hidden: Tensor, predecessors: Tensor, candidates: Tensor, unary: Tensor
    ) -> Tensor:
        """Scores [..., P, K] from hidden [..., H], predecessor ids [..., P] and K candidates."""
        return pair_scores(
            unary,
            self.predecessor_codebook[predecessors],
            self.hidden_projection(hidden),
            self.successor_codebook[candidates],
        )


def walk(choices: Tensor) -> tuple[Tensor, Tensor]:
    """Follow choices [..., S, K], the candidate taken after each predecessor, from the anchor.

    Gives the row and the column used in each slot. This is a greedy walk, not a best-path search,
    as in the authors' code and in vLLM. It stays on the device.
    """
    visited = [torch.zeros_like(choices[..., 0, :1])]
    for slot in choices.unbind(-2):
        visited.append(slot.gather(-1, visited[-1]))
    indices = torch.cat(visited, dim=-1)
    return indices[..., :-1], indices[..., 1:]
