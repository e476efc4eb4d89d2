"""What happens inside a block drafter while it drafts one block, read through its hooks."""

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
    """One draft, with readings for each of the drafter's L layers and S slots."""

    draft: Draft
    neighbour: Tensor | None  # [L, S, groups] the neighbours' share, if it has a convolution
    logits: Tensor  # [L, S, V] had the drafter ended after that layer
    attention: Tensor  # [L, S, 3] on the earlier context, its last `RECENT` tokens, and the block


@torch.inference_mode()
def look_inside(forcing: TeacherForcing, position: int, slots: int) -> Insides:
    """Draft one block at `position`, and read each of the drafter's layers on the way."""
    session = forcing.session
    assert isinstance(session, BlockSession)
    drafter = session.proposer.drafter
    readings: dict[str, list[InLayer]] = {point: [] for point in LAYER_POINTS}
    with ExitStack() as stack:
        for point in LAYER_POINTS:
            stack.enter_context(forcing.hooks.attach(point, readings[point].append))
        draft = forcing.draft(position, slots)
    assert draft is not None
    hidden = torch.stack([output.value for output in readings["layer"]])
    neighbour = None
    if readings["convolution"]:
        group_size = drafter.config.conv_group_size
        shares = [_neighbour_share(terms.value, group_size) for terms in readings["convolution"]]
        by_layer = torch.stack(shares).unflatten(0, (len(hidden), -1))
        neighbour = by_layer.mean(1)[:, -slots:]
    attention = torch.stack([_by_place(weights.value) for weights in readings["attention"]])
    logits = drafter.logits(session.target, drafter.norm(hidden[:, -slots:]))
    return Insides(draft, neighbour, logits, attention[:, -slots:])


def _neighbour_share(terms: Tensor, group_size: int) -> Tensor:
    """The share [rows, groups] of a convolution that comes from the rows before, by length."""
    grouped = terms.float().unflatten(-1, (-1, group_size))
    from_row = grouped[:, 0].norm(dim=-1)
    from_neighbours = grouped[:, 1:].sum(1).norm(dim=-1)
    return from_neighbours / (from_row + from_neighbours).clamp(min=1e-30)


def _by_place(weights: Tensor) -> Tensor:
    """The heads' mean attention [rows, 3] on the earlier context, the recent, and the block."""
    mean = weights.mean(0)
    rows = weights.shape[1]
    context = mean[:, :-rows]
    block = mean[:, -rows:]
    places = (context[:, :-RECENT], context[:, -RECENT:], block)
    return torch.stack([place.sum(-1) for place in places], dim=-1)
