"""Switching off one part of a block drafter, to see what it is worth."""

from collections.abc import Sequence

import torch
from torch import Tensor


class MeanFeatures:
    """Replaces one target layer's features by their mean over the text so far.

    The first token stays out of the mean, since its features are far larger than all others.
    """

    def __init__(self, layer_ids: Sequence[int], layer: int) -> None:
        self._ablated = torch.tensor([one == layer for one in layer_ids])
        self._count, self._total = 0, torch.zeros(())

    def put_in(self, features: Tensor) -> Tensor:
        """For the next positions' features [T, taps * H]."""
        taps = features.unflatten(-1, (len(self._ablated), -1)).clone()
        rest = taps[int(self._count == 0) :]
        totals = self._total + rest[:, self._ablated].float().cumsum(0)
        counts = max(1, self._count) + torch.arange(len(rest), device=rest.device)
        rest[:, self._ablated] = (totals / counts[:, None, None]).to(rest)
        self._count += len(features)
        self._total = totals[-1] if len(rest) else self._total
        return taps.flatten(1)
