"""Lossless verification: whatever was drafted, the output follows the target's distribution."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.proposers.interface import Draft
from dflash2.sampling import distribution, draw
from dflash2.settings import Settings


@dataclass(frozen=True)
class Verification:
    """What the target made of a path of S drafts: how many it accepts, and the token after."""

    logits: Tensor  # [S + 1, V] the target's, raw
    p: Tensor | None  # [S + 1, V] after penalties and sampling settings; None at temperature 0
    accepted: Tensor  # [1]
    token: Tensor  # [1] the correction or the bonus
    best: Tensor | None = None  # [S + 1] the target's choices at temperature 0

    def p_of(self, ids: Tensor) -> Tensor:
        """The target's probabilities of ids [rows, C], a row for each of the first positions."""
        if self.p is not None:
            return self.p[: len(ids)].gather(1, ids)
        assert self.best is not None
        return (ids == self.best[: len(ids), None]).float()


def accepts(p: Tensor, q: Tensor, uniform: Tensor) -> Tensor:
    """The acceptance rule: true with probability min(1, p / q)."""
    return uniform * q < p


def rejection_sample(
    logits: Tensor,
    draft: Draft | None,
    settings: Settings,
    generator: torch.Generator,
    penalized: Tensor | None = None,
) -> Verification:
    """Find the accept point and the token after it. Nothing here waits for the device."""
    device = logits.device
    judged = logits if penalized is None else penalized
    path = logits.new_zeros(0, dtype=torch.long) if draft is None else draft.path.to(device)
    if settings.temperature == 0:
        best = judged.argmax(-1)
        accepted = (best[:-1] == path).cumprod(0).sum(0, keepdim=True)
        return Verification(logits, None, accepted, best[accepted], best)

    p = distribution(judged, settings)
    if draft is None:
        return Verification(logits, p, path.new_zeros(1), draw(p, generator))
    if draft.q is None:  # a greedy draft is a draw from a one-hot q
        choices = path[:, None]
        q = p.new_ones(len(path), 1)
        q_path = p.new_ones(len(path))
    else:
        choices = draft.choices.to(device)
        q = draft.q.to(device)
        q_path = q.gather(1, draft.columns[:, None].to(device))[:, 0]
    uniform = torch.rand(len(path), generator=generator, device=generator.device).to(device)
    p_path = p[:-1].gather(1, path[:, None])[:, 0]
    accepted = accepts(p_path, q_path, uniform).cumprod(0).sum(0, keepdim=True)

    # The correction comes from max(p - q, 0). After a full block there is no q to subtract.
    slot = accepted.clamp(max=len(path) - 1)
    row = p[accepted]
    residual = row.scatter_add(1, choices[slot], -q[slot] * (accepted < len(path))).clamp_(min=0)
    residual = torch.where(residual.sum() > 0, residual, row)
    return Verification(logits, p, accepted, draw(residual, generator))
