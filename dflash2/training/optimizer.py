"""Muon for the backbone's matrices and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from dflash2.model.devices import fast_in_bf16
from dflash2.model.drafter import Drafter


class Muon(torch.optim.Optimizer):
    """Momentum, orthogonalised. `torch.optim.Muon` insists on bf16, which most CPUs emulate."""

    def __init__(self, parameters: Iterable[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.9})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                velocity = self.state[weight].setdefault("velocity", torch.zeros_like(weight))
                velocity.lerp_(weight.grad, 1 - group["momentum"])
                update = _orthogonalised(weight.grad.lerp(velocity, group["momentum"]))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                # Scaled so that an update is as large as AdamW's at the same rate.
                weight.sub_(update, alpha=group["lr"] * 0.2 * max(weight.shape) ** 0.5)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = matrix.T if tall else matrix
    x = x / x.norm().clamp(min=1e-12)
    if fast_in_bf16(x.device):
        x = x.bfloat16()
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


def make_optimizers(drafter: Drafter, rate: float) -> list[torch.optim.Optimizer]:
    matrices, tables, rest = [], [], []
    for name, parameter in drafter.named_parameters():
        if not parameter.requires_grad:
            continue
        if name == "fc.weight" or (name.startswith("layers") and name.endswith("_proj.weight")):
            matrices.append(parameter)
        elif "codebook" in name or "markov" in name:  # a row moves only when its token occurs
            tables.append(parameter)
        else:
            rest.append(parameter)
    groups = [
        {"params": rest, "lr": rate, "weight_decay": 0.0},
        {"params": tables, "lr": 3 * rate, "weight_decay": 0.02},
    ]
    return [Muon(matrices, rate, 0.1), torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)]
