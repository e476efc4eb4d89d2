"""How far a target's own rounding moves its logits, measured with no drafter and no rollback."""

from collections.abc import Sequence

import torch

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
    one_by_one = TargetState(target, (), width=1)
    in_blocks = TargetState(target, (), width=1)
    for state in (one_by_one, in_blocks):
        state.prefill(torch.tensor(prompt))
    swing = 0.0
    for block in torch.tensor(answer).split(_WIDTH):
        narrow = torch.cat([one_by_one.verify(token)[0] for token in block.split(1)]).float()
        wide = in_blocks.verify(block)[0].float()
        contenders = narrow.topk(_CONTENDERS).indices
        shifts = (wide - narrow).gather(-1, contenders)
        swing = max(swing, float((shifts.amax(-1) - shifts.amin(-1)).max()))
    return swing
