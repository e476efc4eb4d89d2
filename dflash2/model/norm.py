"""The drafter's RMS norm, in Qwen3's form or in Gemma's."""

from torch import Tensor, nn
from torch.nn import functional as F
from transformers.models.qwen3.modeling_qwen3 import Qwen3RMSNorm

from dflash2.model.config import DrafterConfig


class Norm(Qwen3RMSNorm):
    """Scales the normed rows by its weight or, with `use_gemma_norm`, by 1 + its weight."""

    def __init__(self, size: int, config: DrafterConfig) -> None:
        super().__init__(size, config.rms_norm_eps)
        self.adds_one = config.use_gemma_norm
        if self.adds_one:
            nn.init.zeros_(self.weight)  # so that it starts at a scale of 1 too

    def forward(self, hidden_states: Tensor) -> Tensor:
        if not self.adds_one:
            return super().forward(hidden_states)
        # In float32 to the end, since 16 bits would round a small weight away when 1 is added.
        scale = 1 + self.weight.float()
        normed = F.rms_norm(hidden_states.float(), scale.shape, scale, self.variance_epsilon)
        return normed.to(hidden_states.dtype)
