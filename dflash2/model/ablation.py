"""Switching off one part of a block drafter, to see what it is worth."""

from collections.abc import Sequence

import torch
from torch import Tensor


class MeanFeatures:
    """Replaces one target layer's features by their mean over the text so far.

    The first token stays out of the mean, since its features are far larger than all others.
    """

    def __init__(self, layer_ids: Sequence[int], layer: int) -> None:
        self._ablated = torch.tensor([layer_id == layer for layer_id in layer_ids])
        self._count = 0  # positions so far
        self._total = torch.zeros(())

    def put_in(self, features: Tensor) -> Tensor:
        """A copy of the next positions' features [T, taps * H], with the mean in that layer."""
        taps = features.unflatten(-1, (len(self._ablated), -1)).clone()
        averaged = taps[1:] if self._count == 0 else taps  # a view, so writing to it changes `taps`
        totals = self._total + averaged[:, self._ablated].float().cumsum(0)
        counts = max(1, self._count) + torch.arange(len(averaged), device=averaged.device)
        averaged[:, self._ablated] = (totals / counts[:, None, None]).to(averaged)
        self._count += len(features)
        if len(averaged):
            self._total = totals[-1]
        return taps.flatten(1)
