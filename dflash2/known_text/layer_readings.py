"""What happens inside a block drafter while it drafts one block, read through its hooks."""

from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.hooks import LAYER_POINTS, InLayer
from dflash2.known_text.teacher_forcing import TeacherForcing
from dflash2.proposers.block import BlockSession
from dflash2.proposers.interface import Draft

RECENT = 8  # tokens of the context


@dataclass(frozen=True)
class Insides:
    """By the drafter's L layers and S slots."""

    draft: Draft
    neighbour: Tensor | None  # [L, S, groups], if it has a convolution
    logits: Tensor  # [L, S, V] had the drafter ended after that layer
    attention: Tensor  # [L, S, 3] on the earlier context, its last `RECENT` tokens, and the block


@torch.inference_mode()
def look_inside(forcing: TeacherForcing, position: int, slots: int) -> Insides:
    session = forcing.session
    assert isinstance(session, BlockSession)
    drafter, seen = session.proposer.drafter, defaultdict[str, list[InLayer]](list)
    with ExitStack() as stack:
        for point in LAYER_POINTS:
            stack.enter_context(forcing.hooks.attach(point, seen[point].append))
        draft = forcing.draft(position, slots)
    assert draft is not None
    hidden = torch.stack([one.value for one in seen["layer"]])
    neighbour = None
    if seen["convolution"]:
        size = drafter.config.conv_group_size
        shares = torch.stack([_neighbour_share(one.value, size) for one in seen["convolution"]])
        neighbour = shares.unflatten(0, (len(hidden), -1)).mean(1)[:, -slots:]
    attention = torch.stack([_by_place(one.value) for one in seen["attention"]])
    logits = drafter.logits(session.target, drafter.norm(hidden[:, -slots:]))
    return Insides(draft, neighbour, logits, attention[:, -slots:])


def _neighbour_share(terms: Tensor, group_size: int) -> Tensor:
    """[rows, groups]: the length of the neighbours' terms, over that plus the row's own."""
    grouped = terms.float().unflatten(-1, (-1, group_size))
    own, others = grouped[:, 0].norm(dim=-1), grouped[:, 1:].sum(1).norm(dim=-1)
    return others / (own + others).clamp(min=1e-30)


def _by_place(weights: Tensor) -> Tensor:
    """[rows, 3], as the mean of the heads."""
    mean, rows = weights.mean(0), weights.shape[1]
    context, block = mean[:, :-rows], mean[:, -rows:]
    parts = (context[:, :-RECENT], context[:, -RECENT:], block)
    return torch.stack([part.sum(-1) for part in parts], dim=-1)
