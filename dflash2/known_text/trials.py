"""Trying one drafter under many settings, on a text that the target has read once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dflash2.hooks import Hooks
from dflash2.model.target import Target
from dflash2.proposers.block import BlockProposer
from dflash2.rollback import TargetState
from dflash2.settings import Settings

_CHUNK, _ANCHORS = 1024, 16
_SCORED_SLOTS, _DECAY = 3, 0.7
_FLOOR = -7.0  # of a log-probability, so that no one slot decides


@dataclass(frozen=True)
class ReadText:
    ids: Tensor  # [T]
    anchors: range  # the positions to draft at
    features: dict[int, Tensor]  # [T, H] by layer, on the CPU

    def last(self, count: int) -> "ReadText":
        """As if only so many tokens stood before the first anchor."""
        cut = max(0, self.anchors.start - count)
        anchors = range(self.anchors.start - cut, self.anchors.stop - cut)
        return ReadText(self.ids[cut:], anchors, {k: x[cut:] for k, x in self.features.items()})

    def thinned(self, count: int) -> "ReadText":
        return replace(self, anchors=self.anchors[:: -(-len(self.anchors) // count)])


@torch.inference_mode()
def read_once(
    target: Target, text: Sequence[int], anchors: range, layers: Collection[int]
) -> ReadText:
    state, ids = TargetState(target, sorted(layers), width=1), torch.tensor(text)
    chunks = (state.prefill(chunk)[1] for chunk in ids.split(_CHUNK))
    features = torch.cat([x.cpu() for x in chunks if x is not None]).chunk(len(layers), dim=-1)
    return ReadText(ids, anchors, dict(zip(sorted(layers), features, strict=True)))


@torch.inference_mode()
def foresight(
    target: Target, proposer: BlockProposer, text: ReadText, slots: int, settings: Settings | None
) -> tuple[list[float], list[int]]:
    """At each anchor, the mean log-probability of the text in the first slots, and with `settings`
    the greedy drafts that it accepts. The first is a far finer measure."""
    drafter, generator = proposer.drafter, torch.Generator()
    session = proposer.start(target, Settings(), generator, Hooks())
    layers = [text.features[layer].split(_CHUNK) for layer in proposer.layer_ids]
    for chunk in zip(*layers, strict=True):
        session.extend((), torch.cat(chunk, dim=-1))
    ids = torch.cat([text.ids, text.ids.new_full((slots,), -1)]).to(drafter.device)
    weights = _DECAY ** torch.arange(min(slots, _SCORED_SLOTS), device=drafter.device)
    likelihoods, accepted = [], list[int]()
    for positions in torch.tensor(text.anchors, device=drafter.device).split(_ANCHORS):
        ahead = ids[positions[:, None] + 1 + torch.arange(slots, device=drafter.device)]
        rows = session.rows_at(ids[positions], positions, slots, None if settings else len(weights))
        logs = rows[1][:, : len(weights)].float().log_softmax(-1).nan_to_num(nan=_FLOOR)
        choices = drafter.token_ids(torch.arange(logs.shape[-1], device=logs.device))
        own = logs.where(choices == ahead[:, : len(weights), None], _FLOOR).amax(-1)
        likelihoods += (own @ weights / weights.sum()).tolist()
        if settings is not None:
            path = proposer.choose(ids[positions], *rows, settings, generator).path
            accepted += (path == ahead).cumprod(-1).sum(-1).tolist()
    return likelihoods, accepted
