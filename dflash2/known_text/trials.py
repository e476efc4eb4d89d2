"""Trying one drafter under many settings, on a text that the target has read once."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from dflash2.chunks import chunk_spans
from dflash2.hooks import Hooks
from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from dflash2.proposers.block import BlockProposer
from dflash2.rollback import TargetState
from dflash2.settings import Settings

_ANCHORS_AT_ONCE = 16
_SCORED_SLOTS = 3
_DECAY = 0.7  # of a slot's weight, from each scored slot to the next
_NO_TOKEN = -1  # stands past the text's end, and matches no draft
_FLOOR = -7.0  # of a log-probability, so that no one slot decides


@dataclass(frozen=True)
class ReadText:
    """A text with the target's features of it, and the anchors to try."""

    ids: Tensor  # [T]
    anchors: range  # the positions to draft at
    features: dict[int, Tensor]  # [T, H] by layer, on the CPU

    def last(self, count: int) -> "ReadText":
        """The text cut so that at most `count` tokens stand before the first anchor."""
        cut = max(0, self.anchors.start - count)
        anchors = range(self.anchors.start - cut, self.anchors.stop - cut)
        features = {layer: rows[cut:] for layer, rows in self.features.items()}
        return ReadText(self.ids[cut:], anchors, features)

    def thinned(self, count: int) -> "ReadText":
        """The same text with at most `count` anchors, evenly spaced."""
        stride = math.ceil(len(self.anchors) / count)
        return replace(self, anchors=self.anchors[::stride])


@torch.inference_mode()
def read_once(
    target: Target, text: Sequence[int], anchors: range, layers: Collection[int]
) -> ReadText:
    """Have the target read a text, and keep its features at these layers."""
    layer_ids = sorted(layers)
    state = TargetState(target, layer_ids, width=1)
    kept = torch.empty(0)
    for tokens, features, _ in state.read_in_chunks(text, keep=0):
        assert features is not None
        if not len(kept):  # filled in place, since joining the chunks would hold them twice
            kept = torch.empty(len(text), features.shape[-1], dtype=features.dtype)
        kept[state.length - len(tokens) : state.length] = features.cpu()
    by_layer = kept.chunk(len(layer_ids), dim=-1)
    return ReadText(torch.tensor(text), anchors, dict(zip(layer_ids, by_layer, strict=True)))


@torch.inference_mode()
def foresight(
    target: Target, proposer: BlockProposer, text: ReadText, slots: int, settings: Settings | None
) -> tuple[list[float], list[int]]:
    """How well a drafter foresees the text at each anchor, by two measures.

    The first, and far the finer, is the mean log-probability of the text in the first slots. The
    second is the number of greedy drafts that the text accepts; it is empty without `settings`.
    """
    drafter = proposer.drafter
    device = drafter.device
    generator = torch.Generator()
    session = proposer.start(target, Settings(), generator, Hooks())
    length = len(text.ids)
    for span in chunk_spans(target.config, range(length), prompt_end=length, logits_from=length):
        taps = [text.features[layer][span.start : span.stop] for layer in proposer.layer_ids]
        session.extend((), torch.cat(taps, dim=-1))

    ids = torch.cat([text.ids, text.ids.new_full((slots,), _NO_TOKEN)]).to(device)
    scored = min(slots, _SCORED_SLOTS)
    weights = _DECAY ** torch.arange(scored, device=device)
    needed_slots = scored if settings is None else slots
    likelihoods: list[float] = []
    accepted: list[int] = []
    for positions in torch.tensor(text.anchors, device=device).split(_ANCHORS_AT_ONCE):
        anchors = ids[positions]
        ahead = ids[positions[:, None] + 1 + torch.arange(slots, device=device)]
        hidden, logits = session.rows_at(anchors, positions, slots, needed_slots)
        logprobs = _logprobs_of(ahead[:, :scored], logits[:, :scored], drafter)
        likelihoods += (logprobs @ weights / weights.sum()).tolist()
        if settings is not None:
            path = proposer.choose(anchors, hidden, logits, settings, generator).path
            accepted += (path == ahead).cumprod(-1).sum(-1).tolist()
    return likelihoods, accepted


def _logprobs_of(tokens: Tensor, logits: Tensor, drafter: Drafter) -> Tensor:
    """Each token's log-probability [A, S] under the logits [A, S, V], and at least `_FLOOR`."""
    logprobs = logits.float().log_softmax(-1).nan_to_num(nan=_FLOOR)
    choices = drafter.token_ids(torch.arange(logprobs.shape[-1], device=logprobs.device))
    return logprobs.where(choices == tokens[..., None], _FLOOR).amax(-1)
