"""What Transformers alone makes of a target, and how far its own rounding lets that wander."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dflash2.model.devices import without_cudnn_attention
from dflash2.model.target import Target
from tracing.features.selftest.outcome import CheckSkipped, Failed

# Two right computations differ by rounding, so logits may differ by this many times the rounding
# that is measured. Unrelated logits differ by about 1.4.
_SLACK = 4
_LEAST_TOLERANCE = 1e-3
_MOST_TOLERANCE = 0.6


@dataclass(frozen=True)
class Reference:
    """Transformers' own answer to a prompt, which the checks compare with."""

    prompt: list[int]
    answer: list[int]  # from `generate`, greedy
    logits: Tensor  # [len(answer), V] that chose those tokens
    tolerance: float  # for `distance`

    @classmethod
    def of(
        cls, target: Target, prompt: Sequence[int], tokens: int, exact: Target | None = None
    ) -> "Reference":
        """Generate the answer, and measure how far rounding moves its logits.

        That is the distance from one pass over the same text, or from the `exact` twin if that is
        larger. The twin has the same weights in float32 on the CPU.
        """
        ids = torch.tensor([prompt], device=target.device)
        with without_cudnn_attention():
            output = target.model.generate(
                ids,
                attention_mask=torch.ones_like(ids),
                max_new_tokens=tokens,
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
        answer = output.sequences[0, len(prompt) :].tolist()
        logits = torch.cat(output.logits).cpu()
        noise = distance(teacher_forced(target, prompt, answer), logits)
        if not math.isfinite(noise):
            raise Failed("Transformers' own logits are not finite")
        if exact is not None:
            noise = max(noise, distance(logits, teacher_forced(exact, prompt, answer)))
        if _SLACK * noise > _MOST_TOLERANCE:
            if exact is not None:
                raise Failed(f"Transformers' own logits are off by {noise:.2g} of their spread")
            raise CheckSkipped(
                f"rounding moves the logits by {noise:.2g}, which would hide a fault"
            )
        return cls(list(prompt), answer, logits, max(_LEAST_TOLERANCE, _SLACK * noise))

    def is_tie(self, row: Tensor, token: int) -> bool:
        """Whether rounding could have put this token first."""
        return bool(row.max() - row[token] <= self.tolerance * row.std())


@torch.inference_mode()
def teacher_forced(target: Target, prompt: Sequence[int], answer: Sequence[int]) -> Tensor:
    """The logits [len(answer), V] before each token, from one pass with no cache."""
    ids = torch.tensor([[*prompt, *answer[:-1]]], device=target.device)
    return target.model(ids, use_cache=False).logits[0, len(prompt) - 1 :].float().cpu()


def distance(actual: Tensor, expected: Tensor) -> float:
    """The largest of the rows' differences, each as a share of that row's spread. NaN stays NaN."""
    gaps = (actual.float().cpu() - expected).square().mean(-1).sqrt()
    return float((gaps / expected.std(-1)).max())
