"""From the slots' hidden rows to a path: by the selector, the Markov head, or slot by slot."""

from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.devices import without_cudnn_attention
from dflash2.drafter import Context, Drafter
from dflash2.hooks import Hooks
from dflash2.sampling import draw, pick, tempered, top
from dflash2.selector import predecessor_ids, walk
from dflash2.settings import Settings
from dflash2.target import Target


@dataclass(frozen=True)
class Draft:
    """One block's proposal. Each slot picked one of C choices: K candidates, or the vocabulary."""

    anchor: Tensor  # []
    hidden: Tensor  # [S, H]
    path: Tensor  # [S] token ids
    choices: Tensor  # [S, C] token ids
    columns: Tensor  # [S] where the path lies among the choices
    unary: Tensor  # [S, C]
    walked: Tensor  # [S, C] the scores that each pick was made from
    q: Tensor | None  # [S, C]; None when the picks were greedy
    scores: Tensor | None = None  # [S, K, K] from the selector; slot 0's rows are all alike


def propose(
    target: Target,
    drafter: Drafter,
    context: Context,
    anchor: Tensor,
    slots: int,
    settings: Settings,
    generator: torch.Generator,
    hooks: Hooks,
) -> Draft:
    """Draft `slots` tokens after the anchor, in one pass of the drafter."""
    anchor = anchor.to(drafter.device)
    with without_cudnn_attention():
        hidden = drafter(target, context, anchor.view(1, 1), slots)[0, 0]
    hooks.fire("backbone", hidden)
    logits = drafter.logits(target, hidden)
    hooks.fire("head", logits)
    method = _select if settings.selector and drafter.candidate_selector else _pick
    draft = method(drafter, anchor, hidden, logits, settings, generator)
    hooks.fire("draft", draft)
    return draft


def _select(
    drafter: Drafter,
    anchor: Tensor,
    hidden: Tensor,
    logits: Tensor,
    settings: Settings,
    generator: torch.Generator,
) -> Draft:
    """DFlash2: score every transition between the top K of neighbouring slots, then walk."""
    assert drafter.candidate_selector is not None
    unary, candidates = top(logits, drafter.config.selector_top_k)
    scores = drafter.candidate_selector(
        hidden, predecessor_ids(anchor, candidates), candidates, unary
    )
    # Choosing for every predecessor at once leaves the walk only pointers to follow.
    q = tempered(scores, settings.temperature) if settings.samples_drafts else None
    rows, columns = walk(scores.argmax(-1) if q is None else draw(q, generator))
    slot = torch.arange(len(hidden), device=hidden.device)
    path, walked = candidates[slot, columns], scores[slot, rows]
    q = None if q is None else q[slot, rows]
    return Draft(anchor, hidden, path, candidates, columns, unary, walked, q, scores)


def _pick(
    drafter: Drafter,
    anchor: Tensor,
    hidden: Tensor,
    logits: Tensor,
    settings: Settings,
    generator: torch.Generator,
) -> Draft:
    """DFlash picks each slot alone. DSpark adds its Markov term on the pick before."""
    ids = drafter.token_ids(torch.arange(logits.shape[-1], device=logits.device))
    if settings.selector and drafter.markov_head is not None:
        previous, rows, picks = anchor.view(1), [], []
        for row in logits:
            rows.append(row + drafter.markov_head(previous))
            picks.append(pick(rows[-1], settings, generator, settings.samples_drafts))
            previous = ids[picks[-1][0]]
        walked, columns = torch.cat(rows), torch.cat([column for column, _ in picks])
        sampled = [q for _, q in picks if q is not None]
        q = torch.cat(sampled) if sampled else None
    else:
        walked = logits
        columns, q = pick(logits, settings, generator, settings.samples_drafts)
    return Draft(anchor, hidden, ids[columns], ids.expand_as(logits), columns, logits, walked, q)
