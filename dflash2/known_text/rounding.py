"""How far a target's own rounding moves its logits, measured with no drafter and no rollback."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from dflash2.model.target import Target
from dflash2.rollback import TargetState

_WIDTH = 8  # of a usual verify
_CONTENDERS = 5  # the likeliest tokens at a position, between which margins are compared


@torch.inference_mode()
def swing_between_widths(target: Target, prompt: Sequence[int], answer: Sequence[int]) -> float:
    """The most that a margin between likely tokens changes, if an answer is read in blocks.

    The other reading takes one token at a time. A quantisation that rounds a layer's input turns
    the least difference between the two into a large one, and may let a block's tokens affect each
    other.
    """
    best = [row.topk(_CONTENDERS) for row in _rows_after(target, prompt, answer, width=1)]
    swing = 0.0
    for narrow, wide in zip(best, _rows_after(target, prompt, answer, _WIDTH), strict=True):
        shifts = wide[narrow.indices] - narrow.values
        swing = max(swing, float(shifts.max() - shifts.min()))
    return swing


def _rows_after(
    target: Target, prompt: Sequence[int], answer: Sequence[int], width: int
) -> Iterator[Tensor]:
    """The logits [V] after each token of an answer that is read `width` tokens at a time."""
    state = TargetState(target, (), width=1)
    state.prefill(torch.tensor(prompt))
    for block in torch.tensor(answer).split(width):
        logits, _ = state.verify(block)
        yield from logits.float()
