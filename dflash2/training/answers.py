"""Batched generation by the target, keeping what a drafter learns from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch import Tensor
from torch.nn import functional as F

from dflash2.chunks import CHUNK_TOKENS, chunk_spans
from dflash2.model.kv_cache import target_cache
from dflash2.model.target import Target
from dflash2.rollback import TargetState

SOFT_LABELS = 8  # how many of the target's favourites are kept at each position
_SAMPLING_TOP_K = 50
# Recurrent layers pad what they read to a multiple of this, so a narrower pass saves nothing.
COLUMN_MULTIPLE = 64
_LONG_TEXT = 1 << 24  # tokens, more than any context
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


def prompt_passes(config: Any, rows: int, width: int) -> list[range]:
    """The columns that the target reads in each pass over `rows` prompts of `width` tokens.

    The rows share a chunk's tokens, unless this target must begin with a longer pass than that.
    """
    first_of_a_long_text = next(chunk_spans(config, range(_LONG_TEXT), _LONG_TEXT, _LONG_TEXT))
    if len(first_of_a_long_text) > CHUNK_TOKENS:
        return list(chunk_spans(config, range(width), width, width))
    columns = max(1, CHUNK_TOKENS // (rows * COLUMN_MULTIPLE)) * COLUMN_MULTIPLE
    return [range(first, min(first + columns, width)) for first in range(0, width, columns)]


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
    passes = prompt_passes(target.config, count, width)
    # Room for all that follows the first pass, so that the cache never has to grow.
    cache = target_cache(target.model.config, reserve=tokens.shape[1] - len(passes[0]))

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
    for span in passes[:-1]:
        read(rows, span.start, span.stop)
    start = passes[-1].start  # the first column that the target has not read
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
    tokens = [*prompt, *answer]
    feature_width = len(layer_ids) * target.config.hidden_size
    features = torch.empty(len(tokens) - 1, feature_width, dtype=torch.bfloat16)
    favourites = []
    state = TargetState(target, layer_ids, width=1)
    for chunk in state.read_in_chunks(tokens[:-1], keep=len(answer), prompt_length=len(prompt)):
        if chunk.features is not None:
            rows = slice(state.length - len(chunk.tokens), state.length)
            features[rows] = chunk.features.to("cpu", torch.bfloat16)
        favourites.append(chunk.logits.float().log_softmax(-1).topk(SOFT_LABELS))
    return Answer(
        torch.tensor(tokens),
        features,
        torch.cat([best.indices for best in favourites]).int().cpu(),
        torch.cat([best.values for best in favourites]).cpu(),
    )
