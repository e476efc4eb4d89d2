"""Training batches: a few answers, each with many anchors, and a small vocabulary to score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dflash2.training.answers import Answer

_FEWEST_RANDOM_IDS = 320  # in a scored vocabulary
_ALWAYS_SCORED = 2  # a priority above every random one
LENGTH_MULTIPLE = 16
_VOCABULARY_MULTIPLE = 256


@dataclass
class Batch:
    """N answers with A anchors each, and S slots an anchor."""

    features: Tensor  # [N, T, taps * H]
    positions: Tensor  # [N, A]
    anchors: Tensor  # [N, A] ids
    labels: Tensor  # [N, A, S] ids
    valid: Tensor  # [N, A, S] false past the answer's end, and for padding anchors
    soft_ids: Tensor  # [N, A, S, SOFT_LABELS]
    soft_logprobs: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(getattr(self, field.name).to(device) for field in fields(self)))


def make_batch(
    answers: Sequence[Answer], anchors: int | None, slots: int, generator: torch.Generator
) -> Batch:
    """Take `anchors` random anchors from each answer, or with None all of them, in order."""
    examples = [_example(answer, anchors, slots, generator) for answer in answers]
    padded = {}
    for field in fields(Batch):
        tensors = [example[field.name] for example in examples]
        padded[field.name] = pad_sequence(tensors, batch_first=True)
    length = padded["features"].shape[1]
    extra_rows = _round_up(length, LENGTH_MULTIPLE) - length
    padded["features"] = F.pad(padded["features"], (0, 0, 0, extra_rows))
    return Batch(**padded)


def _example(
    answer: Answer, anchors: int | None, slots: int, generator: torch.Generator
) -> dict[str, Tensor]:
    """One answer's part of each field of a `Batch`."""
    start = answer.prompt_length
    end = len(answer.tokens)
    positions = torch.arange(start, end - 1)
    if anchors is not None:
        positions = positions[torch.randperm(len(positions), generator=generator)[:anchors]]
    ahead = positions[:, None] + torch.arange(1, slots + 1)
    valid = ahead < end
    ahead = ahead.clamp(max=end - 1)
    return {
        "features": answer.features[: int(positions.max())],
        "positions": positions,
        "anchors": answer.tokens[positions],
        "labels": answer.tokens[ahead],
        "valid": valid,
        "soft_ids": answer.top_ids[ahead - start].long(),
        "soft_logprobs": answer.top_logprobs[ahead - start],
    }


def scored_vocabulary(
    batch: Batch, frequent: Tensor, vocab_size: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Sorted ids (the frequent ones, the batch's own and some at random) and their log weights.

    For a small drafter the full head would cost more than all its layers. Each random id stands
    for many: unweighted, rare tokens would go unpunished and fill the candidates.
    """
    priority = torch.rand(vocab_size, generator=generator).to(frequent.device)
    needed = torch.cat([frequent, batch.labels.flatten(), batch.soft_ids.flatten()])
    priority[needed] = _ALWAYS_SCORED
    fixed = int((priority == _ALWAYS_SCORED).sum())
    size = scored_count(fixed, vocab_size)
    ids = priority.topk(size).indices.sort().values
    is_random = priority[ids] < _ALWAYS_SCORED
    stands_for = max(vocab_size - fixed, 1) / max(size - fixed, 1)
    return ids, is_random * math.log(stands_for)


def scored_count(needed: int, vocab_size: int) -> int:
    """The size of a scored vocabulary that holds so many needed ids, and some at random."""
    return min(_round_up(needed + _FEWEST_RANDOM_IDS, _VOCABULARY_MULTIPLE), vocab_size)


def _round_up(size: int, multiple: int) -> int:
    """Round a size up to a multiple, to keep shapes few: CPU kernels are built anew for each."""
    return math.ceil(size / multiple) * multiple
