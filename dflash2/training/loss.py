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
ANCHORS_AT_ONCE = 64
_IMPOSSIBLE = -1e4  # the logit of a token outside a reduced draft vocabulary


def _context(drafter: Drafter, batch: Batch) -> Context:
    context = drafter.new_context()
    drafter.extend(context, batch.features)
    return context


def _forward(
    target: Target, drafter: Drafter, context: Context, batch: Batch, part: slice = slice(None)
) -> tuple[Tensor, Tensor]:
    """Hidden rows [N, A, S, H], and each slot's true predecessor [N, A, S], for some anchors."""
    anchors = batch.anchors[:, part]
    labels = batch.labels[:, part]
    hidden = drafter(target, context, anchors, labels.shape[-1], batch.positions[:, part])
    return hidden, torch.cat([anchors[..., None], labels[..., :-1]], dim=-1)


def _head_rows(drafter: Drafter, ids: Tensor) -> Tensor:
    """Where token ids lie in the drafter's head; -1 outside a reduced vocabulary."""
    if drafter.d2t is None:
        return ids
    rows = torch.arange(len(drafter.d2t), device=ids.device)
    absent = ids.new_full((drafter.config.vocab_size,), -1)
    row_of_token = absent.index_put((drafter.token_ids(rows),), rows)
    return row_of_token[ids]


def _scored_logits(
    target: Target, drafter: Drafter, hidden: Tensor, previous: Tensor, rows: Tensor
) -> Tensor:
    """The logits [N, A, S, len(rows)] of only these rows of the head."""
    head = (target.head_weight if drafter.lm_head is None else drafter.lm_head.weight).detach()
    logits = drafter.scaled(hidden.to(head.dtype) @ head[rows.to(head.device)].to(hidden.device).T)
    markov = drafter.markov_head
    if markov is not None:
        logits = logits + markov.markov_w1(previous) @ markov.markov_w2.weight[rows].T
    if drafter.d2t is not None:
        logits = logits.masked_fill(rows < 0, _IMPOSSIBLE)
    return logits


def _label_shares(batch: Batch) -> Tensor:
    """Each label's share [N, A, S, labels]: the target's chosen token, then its favourites."""
    soft = (batch.soft_logprobs / _SOFT_TEMPERATURE).softmax(-1)
    return torch.cat([torch.full_like(soft[..., :1], 1 - _SOFT_SHARE), soft * _SOFT_SHARE], -1)


def _reach(p_right: Tensor) -> Tensor:
    """Each slot's weight [N, A, S], from the chance that each slot before it drafts right."""
    passes = _REACH_FLOOR + (1 - _REACH_FLOOR) * p_right
    return F.pad(passes[..., :-1], (1, 0), value=1.0).cumprod(-1)


def batch_loss(
    target: Target, drafter: Drafter, batch: Batch, vocabulary: Tensor, log_weights: Tensor
) -> Tensor:
    """Cross-entropy over `vocabulary`, each slot weighted by the chance that it is reached."""
    hidden, previous = _forward(target, drafter, _context(drafter, batch), batch)
    rows = _head_rows(drafter, vocabulary)
    logits = _scored_logits(target, drafter, hidden, previous, rows)
    label_ids = torch.cat([batch.labels[..., None], batch.soft_ids], dim=-1)
    columns = torch.searchsorted(vocabulary, label_ids)  # of the labels, in `logits`
    logprobs = (logits.float() + log_weights).log_softmax(-1).gather(-1, columns)
    shares = _label_shares(batch) * (rows[columns] >= 0)
    loss = -(shares * logprobs).sum(-1)
    p_right = logprobs[..., 0].detach().exp()

    selector = drafter.candidate_selector
    if selector is not None:
        unary, candidates = logits.topk(drafter.config.selector_top_k)
        scores = selector(hidden, previous[..., None], vocabulary[candidates], unary)[..., 0, :]
        matches = candidates[..., None] == columns[..., None, :]  # [N, A, S, K, labels]
        selector_logprobs = scores.float().log_softmax(-1)
        # The selector can only choose among candidates, so other labels teach it nothing.
        loss = loss - ((matches * shares[..., None, :]).sum(-1) * selector_logprobs).sum(-1)
        p_right = (selector_logprobs.detach().exp() * matches[..., 0]).sum(-1)
    if drafter.confidence_head is not None:
        hit = (logits.detach().argmax(-1) == columns[..., 0]).float()
        confidence = drafter.confidence_head(hidden.detach(), previous, drafter.markov_head)
        loss = loss + F.binary_cross_entropy_with_logits(confidence, hit, reduction="none")

    weight = _reach(p_right) * batch.valid
    return (loss * weight).sum() / weight.sum()


@torch.no_grad()
def greedy_steps(target: Target, drafter: Drafter, batch: Batch) -> tuple[int, int]:
    """Tokens and steps of a greedy run over one answer, given all its anchors in order.

    Up to a block's first miss the walk's predecessors are the true ones, so one pass is enough.
    """
    context = _context(drafter, batch)
    picks = []
    for start in range(0, batch.anchors.shape[1], ANCHORS_AT_ONCE):
        part = slice(start, start + ANCHORS_AT_ONCE)
        hidden, previous = _forward(target, drafter, context, batch, part)
        picks.append(_picks(target, drafter, hidden, previous))
    right = (torch.cat(picks, 1) == batch.labels) & batch.valid
    accepted = right[0].cumprod(-1).sum(-1).tolist()
    return len(accepted), count_steps(accepted)


def _picks(target: Target, drafter: Drafter, hidden: Tensor, previous: Tensor) -> Tensor:
    """Each slot's greedy token [N, A, S], after its true predecessor."""
    logits = drafter.logits(target, hidden)
    if drafter.markov_head is not None:
        logits += drafter.markov_head(previous)
    if drafter.candidate_selector is None:
        return drafter.token_ids(logits.argmax(-1))
    unary, candidates = logits.topk(drafter.config.selector_top_k)
    scores = drafter.candidate_selector(hidden, previous[..., None], candidates, unary)
    return candidates.gather(-1, scores.argmax(-1))[..., 0]
