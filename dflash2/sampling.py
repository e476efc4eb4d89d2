"""Distributions and draws. Non-finite logits are made finite here, so they never stop a run."""

import torch
from torch import Tensor

from dflash2.settings import Settings

_NUCLEUS_GUESS = 1024  # tokens that nearly always hold the mass of top-p
_GROUP = 64  # neighbouring columns, of which `top` first takes the maximum
_FEWEST_GROUPS_PER_PICK = 8  # with fewer, `top` searches all columns at once


def top(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The k largest values of the last axis, and their columns.

    A CPU first finds the k best groups of columns, which is far faster than `topk` alone.
    """
    size = logits.shape[-1]
    if logits.device.type != "cpu" or size % _GROUP or size < _FEWEST_GROUPS_PER_PICK * k * _GROUP:
        values, columns = logits.topk(k)
        return values, columns
    groups = logits.unflatten(-1, (-1, _GROUP)).amax(-1).topk(k).indices
    columns = (groups[..., None] * _GROUP + torch.arange(_GROUP)).flatten(-2)
    values, best = logits.gather(-1, columns).topk(k)
    return values, columns.gather(-1, best)


def tempered(logits: Tensor, temperature: float) -> Tensor:
    """softmax(logits / T) in fp32."""
    finite = logits.float().nan_to_num(nan=0.0)
    # Subtracting first keeps a tiny temperature from overflowing into a false tie.
    return ((finite - finite.amax(-1, keepdim=True)) / max(temperature, 1e-30)).softmax(-1)


def distribution(logits: Tensor, settings: Settings) -> Tensor:
    """Probabilities [..., V] after temperature, min-p, top-k and top-p, in vLLM's order."""
    vocab = logits.shape[-1]
    top_k = settings.top_k
    top_p = settings.top_p
    if 0 < top_k < vocab:
        best, ids = top(logits, top_k)
        kept = _above_min_p(tempered(best, settings.temperature), settings.min_p)
    else:
        probs = _above_min_p(tempered(logits, settings.temperature), settings.min_p)
        if top_p >= 1:
            return probs
        # The nucleus is nearly always small: sort the whole vocabulary only when it is not.
        kept, ids = probs.topk(min(_NUCLEUS_GUESS, vocab))
        if kept.sum(-1).min() < top_p:
            kept, ids = probs.sort(descending=True)
    if top_p < 1:
        kept = kept * (kept.cumsum(-1) - kept < top_p)
        kept = kept / kept.sum(-1, keepdim=True)
    return torch.zeros_like(logits, dtype=kept.dtype).scatter_(-1, ids, kept)


def _above_min_p(probs: Tensor, min_p: float) -> Tensor:
    if not min_p:
        return probs
    kept = probs * (probs >= min_p * probs.amax(-1, keepdim=True))
    return kept / kept.sum(-1, keepdim=True)


def probability_of(ids: Tensor, logits: Tensor, settings: Settings) -> Tensor:
    """The chance [N] that each row of logits [N, V] gives its id [N]."""
    if settings.temperature == 0:
        return (logits.argmax(-1) == ids).float()
    return distribution(logits, settings).gather(1, ids[:, None])[:, 0]


def draw(weights: Tensor, generator: torch.Generator) -> Tensor:
    """One index for each row, in proportion to the weights, without a host transfer."""
    noise = torch.empty(weights.shape, device=generator.device).exponential_(generator=generator)
    return (weights / noise.clamp_(min=1e-30).to(weights.device)).argmax(-1)


def pick(
    logits: Tensor, settings: Settings, generator: torch.Generator, sample: bool
) -> tuple[Tensor, Tensor | None]:
    """A column for each row of logits and, if sampled, the distribution it came from."""
    if not sample:
        return logits.argmax(-1), None
    probs = distribution(logits, settings)
    return draw(probs, generator), probs
