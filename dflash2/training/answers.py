"""Batched generation by the target, keeping what a drafter learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor
from torch.nn import functional as F

from dflash2.model.kv_cache import target_cache
from dflash2.model.target import Target
from dflash2.rollback import TargetState

SOFT_LABELS = 8  # how many of the target's favourites are kept at each position
_SAMPLING_TOP_K = 50
_PROMPT_CHUNK = 1024  # tokens that are read in one pass
# Recurrent layers pad what they read to a multiple of this, so a narrower pass saves nothing.
COLUMN_MULTIPLE = 64
ANSWER_CHUNK = 256  # tokens of a logged answer whose logits are held at once
# Dropping finished rows copies the cache, so it waits until less than this share is unfinished.
_DROP_ROWS_BELOW = 0.85


@dataclass
class Answer:
    """A prompt of P tokens and the target's A tokens after it."""

    tokens: Tensor  # [P + A]
    features: Tensor  # [P + A - 1, taps * H]: the target never reads the last token
    top_ids: Tensor  # [A, SOFT_LABELS]: the target's favourites for each answer token
    top_logprobs: Tensor  # [A, SOFT_LABELS]

    @property
    def prompt_length(self) -> int:
        return len(self.tokens) - len(self.top_ids)


def columns_per_pass(rows: int) -> int:
    """How many tokens of each prompt the target reads in one pass, in a batch of `rows`."""
    return max(1, _PROMPT_CHUNK // (rows * COLUMN_MULTIPLE)) * COLUMN_MULTIPLE


def generate_answers(
    target: Target,
    prompts: Sequence[Sequence[int]],
    layer_ids: Sequence[int],
    max_new_tokens: int,
    batch_size: int | None = None,
    seeds: Sequence[int] | None = None,
) -> list[Answer]:
    """Continue the prompts, `batch_size` at once or all: greedily, or sampled with a seed each.

    The size of a batch changes no answer, except through rounding.
    """
    size = batch_size or len(prompts)
    answers = []
    for first in range(0, len(prompts), size):
        part = slice(first, first + size)
        generators = [torch.Generator().manual_seed(seed) for seed in (seeds or ())[part]]
        answers += _answer_batch(target, prompts[part], layer_ids, max_new_tokens, generators)
    return answers


@torch.inference_mode()
def _answer_batch(
    target: Target,
    prompts: Sequence[Sequence[int]],
    layer_ids: Sequence[int],
    max_new_tokens: int,
    generators: Sequence[torch.Generator],
) -> list[Answer]:
    """Continue every prompt at once: greedily, or sampled if each has a generator."""
    device = target.device
    count = len(prompts)
    width = max(map(len, prompts))  # prompts are padded on the left, so that all end here
    pads = torch.tensor([width - len(prompt) for prompt in prompts])
    tokens = torch.zeros(count, width + max_new_tokens, dtype=torch.long)
    for row, prompt in enumerate(prompts):
        tokens[row, width - len(prompt) : width] = torch.tensor(prompt)
    positions = torch.arange(tokens.shape[1]) - pads[:, None]
    feature_width = len(layer_ids) * target.config.hidden_size
    features = torch.empty(*tokens.shape, feature_width, dtype=torch.bfloat16)
    top_ids = torch.zeros(count, max_new_tokens, SOFT_LABELS, dtype=torch.int32)
    top_logprobs = torch.zeros(count, max_new_tokens, SOFT_LABELS)
    lengths = torch.full((count,), max_new_tokens)
    stops = torch.tensor(sorted(target.stop_ids), dtype=torch.long)
    columns = columns_per_pass(count)
    # Room for all that follows the first pass, so that the cache never has to grow.
    cache = target_cache(target.model.config, reserve=tokens.shape[1] - min(columns, width))

    def read(rows: Tensor, start: int, end: int) -> Tensor:
        """Read these columns of these rows, and give the last one's logits [rows, V]."""
        logits, tapped = target.forward(
            tokens[rows, start:end].to(device),
            cache,
            layer_ids,
            keep=1,
            attention_mask=(positions[rows, :end] >= 0).to(device),
            position_ids=positions[rows, start:end].clamp(min=0).to(device),
        )
        if tapped is not None:
            features[rows, start:end] = tapped.to("cpu", torch.bfloat16)
        return logits[:, 0]

    rows = torch.arange(count)  # those that are still in the cache
    start = 0  # the first column that the target has not read
    while width - start > columns:
        read(rows, start, start + columns)
        start += columns
    for made in range(max_new_tokens):
        end = width + made
        drawing = [generators[row] for row in rows.tolist()] if generators else []
        picked, ids, logprobs = _pick_next(read(rows, start, end), drawing)
        tokens[rows, end] = picked
        top_ids[rows, made] = ids.int()
        top_logprobs[rows, made] = logprobs
        ended = rows[torch.isin(picked, stops)]
        lengths[ended] = lengths[ended].clamp(max=made + 1)
        alive = (lengths[rows] > made + 1).nonzero()[:, 0]
        if len(alive) == 0:
            break
        if len(alive) < _DROP_ROWS_BELOW * len(rows):
            cache.reorder_cache(cast(torch.LongTensor, alive))
            rows = rows[alive]
        start = end

    return [
        Answer(
            tokens[row, pad : width + length].clone(),
            features[row, pad : width + length - 1].clone(),
            top_ids[row, :length].clone(),
            top_logprobs[row, :length].clone(),
        )
        for row, (pad, length) in enumerate(zip(pads.tolist(), lengths.tolist(), strict=True))
    ]


def _pick_next(
    logits: Tensor, generators: Sequence[torch.Generator]
) -> tuple[Tensor, Tensor, Tensor]:
    """From logits [N, V]: each row's token, and its favourites' ids and log-probabilities."""
    wanted = _SAMPLING_TOP_K if generators else SOFT_LABELS
    best = F.log_softmax(logits.float(), -1).topk(min(wanted, logits.shape[-1]))
    logprobs = best.values.cpu()
    ids = best.indices.cpu()
    ranks = torch.zeros(len(ids), 1, dtype=torch.long)  # the greedy choice
    for row, generator in enumerate(generators):
        ranks[row] = torch.multinomial(logprobs[row].exp(), 1, generator=generator)
    return ids.gather(1, ranks)[:, 0], ids[:, :SOFT_LABELS], logprobs[:, :SOFT_LABELS]


@torch.inference_mode()
def read_answer(
    target: Target, prompt: Sequence[int], answer: Sequence[int], layer_ids: Sequence[int]
) -> Answer:
    """The `Answer` of a text that is already written, as in a log. The target only reads it."""
    tokens = torch.tensor([*prompt, *answer])
    state = TargetState(target, layer_ids, width=1)
    before = tokens[: len(prompt) - 1]
    predicting = tokens[len(prompt) - 1 : -1]  # each is followed by a token of the answer
    feature_width = len(layer_ids) * target.config.hidden_size
    features = torch.empty(len(tokens) - 1, feature_width, dtype=torch.bfloat16)

    def read(chunk: Tensor, keep: int) -> Tensor:
        """Read some more tokens, and give the last `keep` logits."""
        logits, tapped = state.prefill(chunk, keep)
        if tapped is not None:
            features[state.length - len(chunk) : state.length] = tapped.to("cpu", torch.bfloat16)
        return logits

    for chunk in before.split(_PROMPT_CHUNK):
        if len(chunk):
            read(chunk, keep=1)
    favourites = [
        read(chunk, keep=len(chunk)).float().log_softmax(-1).topk(SOFT_LABELS)
        for chunk in predicting.split(ANSWER_CHUNK)
    ]
    return Answer(
        tokens,
        features,
        torch.cat([best.indices for best in favourites]).int().cpu(),
        torch.cat([best.values for best in favourites]).cpu(),
    )
