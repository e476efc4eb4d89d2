"""What one of a drafter's convolutions does, channel by channel, while it drafts one block."""

from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.model.convolution import Convolution, convolve
from dflash2.proposers.interface import Draft


@dataclass(frozen=True)
class Mixing:
    """One draft, and the convolution before one sublayer. Row 0 is the anchor's."""

    draft: Draft
    logits: Tensor  # [S, V]
    states: Tensor  # [rows, H] what the convolution was given
    weights: Tensor  # [rows, taps, H] for the row itself, and then for each row before it
    mixed: Tensor  # [rows, H] what it gave the sublayer


@torch.inference_mode()
def watch_mixing(
    forcing: TeacherForcing, convolution: Convolution, position: int, slots: int
) -> Mixing:
    """Draft one block at `position`, and read the first convolution of this pair."""
    given: list[Tensor] = []
    logits: list[Tensor] = []
    with ExitStack() as stack:
        stack.enter_context(
            convolution.register_forward_pre_hook(lambda _, arguments: given.append(arguments[0]))
        )
        stack.enter_context(forcing.hooks.attach("head", logits.append))
        draft = forcing.draft(position, slots)
    assert draft is not None
    states = given[0][0, 0]
    base = convolution.base_kernel[0]
    delta, _ = convolution.deltas(states)
    group_size = base.shape[-1] // delta.shape[-1]
    weights = base + delta.repeat_interleave(group_size, dim=-1)
    return Mixing(draft, logits[0], states, weights, convolve(states, base, delta))
