"""Muon for the backbone's matrices and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from dflash2.model.devices import fast_in_bf16
from dflash2.model.drafter import Drafter

_ADAMW_UPDATE_SIZE = 0.2  # the root mean square of a usual AdamW update, at a rate of 1
_NEWTON_SCHULZ_STEPS = 5
_NEWTON_SCHULZ_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_TABLE_RATE_FACTOR = 3  # higher, since a row moves only when its token occurs


class Muon(torch.optim.Optimizer):
    """The Muon optimizer: momentum, orthogonalised.

    `torch.optim.Muon` insists on bf16, which most CPUs emulate.
    """

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if "velocity" not in self.state[weight]:
                    self.state[weight]["velocity"] = torch.zeros_like(weight)
                velocity = self.state[weight]["velocity"]
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonalised(weight.grad.lerp(velocity, group["momentum"]))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                # Scaled so that an update is as large as AdamW's at the same rate.
                step_size = group["lr"] * _ADAMW_UPDATE_SIZE * max(weight.shape) ** 0.5
                weight.sub_(update, alpha=step_size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with every singular value brought near 1, by Newton-Schulz steps."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / x.norm().clamp(min=1e-12)
    if fast_in_bf16(x.device):
        x = x.bfloat16()
    a, b, c = _NEWTON_SCHULZ_COEFFICIENTS
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.T
        polynomial = torch.addmm(gram, gram, gram, beta=b, alpha=c)  # b G + c G G
        x = torch.addmm(x, polynomial, x, beta=a)  # a X + (b G + c G G) X
    return x.T if tall else x


def is_for_muon(name: str) -> bool:
    """Whether a drafter's tensor is one of the backbone's matrices."""
    return name == "fc.weight" or (name.startswith("layers") and name.endswith("_proj.weight"))


def make_optimizers(drafter: Drafter, rate: float) -> list[torch.optim.Optimizer]:
    """Muon and AdamW, which between them hold each trainable parameter once."""
    matrices = []
    tables = []
    rest = []
    for name, parameter in drafter.named_parameters():
        if not parameter.requires_grad:
            continue
        if is_for_muon(name):
            matrices.append(parameter)
        elif "codebook" in name or "markov" in name:
            tables.append(parameter)
        else:
            rest.append(parameter)
    groups = [
        {"params": rest, "lr": rate, "weight_decay": 0.0},
        {"params": tables, "lr": _TABLE_RATE_FACTOR * rate, "weight_decay": 0.02},
    ]
    return [
        Muon(matrices, lr=rate, weight_decay=0.1),
        torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True),
    ]
