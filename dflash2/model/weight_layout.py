"""The faster of two weight layouts on a CPU, for each shape of product.

oneDNN's packed layout can halve the time of a verify's 8-row products, but on some processors it
slows a one-row product. So the first calls at each width try both layouts in turn, where the model
makes them, and the faster is used from then on.
"""

import statistics
import time
from collections import defaultdict
from functools import cache
from typing import TypeGuard

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_MAX_BYTES = 4 << 30  # the packed weights are a second copy
_FEWEST_WEIGHTS = 1 << 16  # a smaller layer gains nothing, so it keeps one way of rounding
_TRIAL_CALLS = 7  # with each layout
_CLEAR_WIN = 0.95  # the share of the plain time under which the packed layout is chosen
_EXACT_WIDTHS = 32  # wider products, which are prefills, share a choice by powers of two
_PACKED_FOR_ROWS = 8  # the width of a usual verify


class LayoutTrial:
    """The times of both layouts for one shape, until there are enough to choose."""

    def __init__(self) -> None:
        self.packed: bool | None = None
        self._seconds: dict[bool, list[float]] = {False: [], True: []}

    def turn(self) -> bool:
        """Whether the next call is the packed layout's."""
        return len(self._seconds[True]) < len(self._seconds[False])

    def add(self, packed: bool, seconds_a_row: float) -> None:
        """Record the time of one call, and choose once each layout has had its calls."""
        self._seconds[packed].append(seconds_a_row)
        if len(self._seconds[True]) >= _TRIAL_CALLS:
            plain_seconds = statistics.median(self._seconds[False])
            packed_seconds = statistics.median(self._seconds[True])
            self.packed = packed_seconds < _CLEAR_WIN * plain_seconds


# By inputs, outputs, width and threads.
TRIALS: dict[tuple[int, ...], LayoutTrial] = defaultdict(LayoutTrial)


class PackedLinear(nn.Linear):
    """A linear layer that holds its weight in both layouts, and uses the faster."""

    packed: Tensor

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad or input.dtype != torch.float32 or not input.is_cpu:
            return super().forward(input)
        rows = max(1, input.numel() // self.in_features)
        width = rows if rows <= _EXACT_WIDTHS else 1 << rows.bit_length()
        trial = TRIALS[self.in_features, self.out_features, width, torch.get_num_threads()]
        if trial.packed is not None:
            return self._product(input, trial.packed)
        packed = trial.turn()
        started = time.perf_counter()
        output = self._product(input, packed)
        trial.add(packed, (time.perf_counter() - started) / rows)
        return output

    def _product(self, input: Tensor, packed: bool) -> Tensor:
        if packed:
            return _packed_linear(input, self.packed, self.bias)
        return F.linear(input, self.weight, self.bias)


def pack(model: nn.Module) -> None:
    """Give a model's fp32 linear layers on the CPU both layouts. Their weights must not change."""
    layers = [module for module in model.modules() if _worth_packing(module)]
    if not layers or sum(layer.weight.nbytes for layer in layers) > _MAX_BYTES or not can_pack():
        return
    for layer in layers:
        vars(layer)["packed"] = _reordered(layer.weight.detach())
        layer.__class__ = PackedLinear


def packing_bytes(weights: int, device: torch.device, dtype: torch.dtype) -> int:
    """The most that `pack` adds to a model whose weights take so many bytes."""
    return min(weights, _MAX_BYTES) if device.type == "cpu" and dtype == torch.float32 else 0


def _worth_packing(module: nn.Module) -> TypeGuard[nn.Linear]:
    if type(module) is not nn.Linear:
        return False
    weight = module.weight
    return weight.is_cpu and weight.dtype == torch.float32 and weight.numel() >= _FEWEST_WEIGHTS


@cache
def can_pack() -> bool:
    """Whether the packed layout works here.

    Its two operators are private to PyTorch, so they must first give a known product.
    """
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    weight = torch.arange(48 * 32, dtype=torch.float32).view(48, 32) % 7
    rows = weight[:8] - 2
    bias = weight[:, 0].clone()
    try:
        product = _packed_linear(rows, _reordered(weight), bias)
        return torch.equal(product, F.linear(rows, weight, bias))
    except (AttributeError, RuntimeError, TypeError):
        return False


def _reordered(weight: Tensor) -> Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight, _PACKED_FOR_ROWS)


def _packed_linear(input: Tensor, packed: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(input, packed, bias, "none", [], "")
