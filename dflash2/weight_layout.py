"""A weight layout for CPUs: the default one suits the 8-row products of a verify badly."""

import platform

import torch
from torch import Tensor, nn

_MAX_BYTES = 4 << 30  # the packed weights are a second copy


class PackedLinear(nn.Linear):
    packed: Tensor

    def forward(self, input: Tensor) -> Tensor:
        if input.requires_grad or input.dtype != torch.float32 or input.device.type != "cpu":
            return super().forward(input)
        return torch.ops.mkldnn._linear_pointwise(input, self.packed, self.bias, "none", [], "")


def pack(model: nn.Module) -> None:
    """Reorder fp32 linear layers on an x86 CPU for oneDNN. Their weights must not change after."""
    if platform.machine() not in ("x86_64", "AMD64") or not torch.backends.mkldnn.is_available():
        return
    layers = [
        layer
        for layer in model.modules()
        if type(layer) is nn.Linear and layer.weight.is_cpu and layer.weight.dtype == torch.float32
    ]
    if sum(layer.weight.nbytes for layer in layers) <= _MAX_BYTES:
        for layer in layers:
            vars(layer)["packed"] = torch.ops.mkldnn._reorder_linear_weight(
                layer.weight.detach(), 8
            )
            layer.__class__ = PackedLinear
