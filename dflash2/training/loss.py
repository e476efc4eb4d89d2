"""The training loss of each method, and greedy acceptance on held-out answers."""

import torch
from torch import Tensor
from torch.nn import functional as F

from dflash2.known_text.anchors import count_steps
from dflash2.model.drafter import Context, Drafter
from dflash2.model.target import Target
from dflash2.training.batches import Batch

_SOFT_SHARE = 0.5  # the rest of a slot's label is the token that the target chose
_SOFT_TEMPERATURE = 0.7
_REACH_FLOOR = 0.4  # a slot keeps this share of its weight after a sure miss in the one before
_ANCHORS_AT_ONCE = 64
_IMPOSSIBLE = -1e4  # the logit of a token outside a reduced draft vocabulary


def _context(drafter: Drafter, batch: Batch) -> Context:
    context = drafter.new_context()
    drafter.extend(context, batch.features)
    return context


def _forward(
    target: Target, drafter: Drafter, context: Context, batch: Batch, part: slice = slice(None)
) -> tuple[Tensor, Tensor]:
    """Hidden rows [N, A, S, H], and each slot's true predecessor [N, A, S], for some anchors."""
    anchors, labels = batch.anchors[:, part], batch.labels[:, part]
    hidden = drafter(target, context, anchors, labels.shape[-1], batch.positions[:, part])
    return hidden, torch.cat([anchors[..., None], labels[..., :-1]], dim=-1)


def _head_rows(drafter: Drafter, ids: Tensor) -> Tensor:
    """Where token ids lie in the drafter's head; -1 outside a reduced vocabulary."""
    if drafter.d2t is None:
        return ids
    rows = torch.arange(len(drafter.d2t), device=ids.device)
    return ids.new_full((drafter.config.vocab_size,), -1).index_put(
        (drafter.token_ids(rows),), rows
    )[ids]


def batch_loss(
    target: Target, drafter: Drafter, batch: Batch, vocabulary: Tensor, log_weights: Tensor
) -> Tensor:
    """Cross-entropy over `vocabulary`, each slot weighted by the chance that it is reached."""
    hidden, previous = _forward(target, drafter, _context(drafter, batch), batch)
    head = (target.head_weight if drafter.lm_head is None else drafter.lm_head.weight).detach()
    rows = _head_rows(drafter, vocabulary)
    logits = drafter.scaled(hidden.to(head.dtype) @ head[rows.to(head.device)].to(hidden.device).T)
    if (markov := drafter.markov_head) is not None:
        logits = logits + markov.markov_w1(previous) @ markov.markov_w2.weight[rows].T
    if drafter.d2t is not None:
        logits = logits.masked_fill(rows < 0, _IMPOSSIBLE)
    ids = torch.cat([batch.labels[..., None], batch.soft_ids], dim=-1)
    columns = torch.searchsorted(vocabulary, ids)
    logprobs = (logits.float() + log_weights).log_softmax(-1).gather(-1, columns)
    soft = (batch.soft_logprobs / _SOFT_TEMPERATURE).softmax(-1)
    label = torch.cat([torch.full_like(soft[..., :1], 1 - _SOFT_SHARE), soft * _SOFT_SHARE], -1)
    label = label * (rows[columns] >= 0)
    loss, right = -(label * logprobs).sum(-1), logprobs[..., 0].detach().exp()

    if (selector := drafter.candidate_selector) is not None:
        unary, top = logits.topk(drafter.config.selector_top_k)
        scores = selector(hidden, previous[..., None], vocabulary[top], unary)[..., 0, :]
        matches = top[..., None] == columns[..., None, :]  # [N, A, S, K, labels]
        chosen = scores.float().log_softmax(-1)
        # The selector can only choose among candidates, so other labels teach it nothing.
        loss = loss - ((matches * label[..., None, :]).sum(-1) * chosen).sum(-1)
        right = (chosen.detach().exp() * matches[..., 0]).sum(-1)
    if drafter.confidence_head is not None:
        hit = (logits.detach().argmax(-1) == columns[..., 0]).float()
        confidence = drafter.confidence_head(hidden.detach(), previous, markov)
        loss = loss + F.binary_cross_entropy_with_logits(confidence, hit, reduction="none")

    passes = _REACH_FLOOR + (1 - _REACH_FLOOR) * right
    weight = F.pad(passes[..., :-1], (1, 0), value=1.0).cumprod(-1) * batch.valid
    return (loss * weight).sum() / weight.sum()


@torch.no_grad()
def greedy_steps(target: Target, drafter: Drafter, batch: Batch) -> tuple[int, int]:
    """Tokens and steps of a greedy run over one answer, given all its anchors in order.

    Up to a block's first miss the walk's predecessors are the true ones, so one pass is enough.
    """
    context, starts = _context(drafter, batch), range(0, batch.anchors.shape[1], _ANCHORS_AT_ONCE)
    parts = (slice(start, start + _ANCHORS_AT_ONCE) for start in starts)
    picks = [_picks(target, drafter, *_forward(target, drafter, context, batch, x)) for x in parts]
    accepted = ((torch.cat(picks, 1) == batch.labels) & batch.valid)[0].cumprod(-1).sum(-1).tolist()
    return len(accepted), count_steps(accepted)


def _picks(target: Target, drafter: Drafter, hidden: Tensor, previous: Tensor) -> Tensor:
    logits = drafter.logits(target, hidden)
    if drafter.markov_head is not None:
        logits += drafter.markov_head(previous)
    if drafter.candidate_selector is None:
        return drafter.token_ids(logits.argmax(-1))
    unary, top = logits.topk(drafter.config.selector_top_k)
    scores = drafter.candidate_selector(hidden, previous[..., None], top, unary)
    return top.gather(-1, scores.argmax(-1))[..., 0]
