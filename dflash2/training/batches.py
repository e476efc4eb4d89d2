"""Training batches: a few answers, each with many anchors, and a small vocabulary to score."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from dflash2.training.answers import Answer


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
    parts = []
    for answer in answers:
        start, end = answer.prompt_length, len(answer.tokens)
        positions = torch.arange(start, end - 1)
        if anchors is not None:
            positions = positions[torch.randperm(len(positions), generator=generator)[:anchors]]
        ahead = positions[:, None] + torch.arange(1, slots + 1)
        valid, ahead = ahead < end, ahead.clamp(max=end - 1)
        parts.append(
            (
                answer.features[: int(positions.max())],
                positions,
                answer.tokens[positions],
                answer.tokens[ahead],
                valid,
                answer.top_ids[ahead - start].long(),
                answer.top_logprobs[ahead - start],
            )
        )
    features, *rest = (pad_sequence(list(x), batch_first=True) for x in zip(*parts, strict=True))
    length = features.shape[1]
    return Batch(F.pad(features, (0, 0, 0, _round_up(length, 16) - length)), *rest)


def scored_vocabulary(
    batch: Batch, frequent: Tensor, vocab_size: int, generator: torch.Generator
) -> tuple[Tensor, Tensor]:
    """Sorted ids (the frequent ones, the batch's own and some at random) and their log weights.

    For a small drafter the full head would cost more than all its layers. Each random id stands
    for many: unweighted, rare tokens would go unpunished and fill the candidates.
    """
    priority = torch.rand(vocab_size, generator=generator).to(frequent.device)
    priority[torch.cat([frequent, batch.labels.flatten(), batch.soft_ids.flatten()])] = 2
    fixed = int((priority == 2).sum())
    size = min(_round_up(fixed + 320, 256), vocab_size)
    ids = priority.topk(size).indices.sort().values
    return ids, (priority[ids] < 2) * math.log(max(vocab_size - fixed, 1) / max(size - fixed, 1))


def _round_up(size: int, multiple: int) -> int:
    """CPU kernels are built anew for each shape, so shapes should be few."""
    return -(-size // multiple) * multiple
