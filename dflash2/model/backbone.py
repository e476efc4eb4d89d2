"""The block drafter's layers: Qwen3's, with attention over the target's context and the block."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from transformers import Qwen3Config
from transformers.models.qwen3.modeling_qwen3 import Qwen3MLP, rotate_half

from dflash2.hooks import Report, unobserved
from dflash2.model.attention import grouped_attention
from dflash2.model.config import BACKBONE_KEYS, DrafterConfig
from dflash2.model.convolution import Convolution
from dflash2.model.kv_cache import GrowingLayer
from dflash2.model.norm import Norm

Rope = tuple[Tensor, Tensor, bool]  # cos and sin [N, rows, head_dim], and `is_neox_style`


def _rotate(x: Tensor, rope: Rope) -> Tensor:
    cos, sin, is_neox_style = rope
    if not is_neox_style:  # queries and keys are reordered alike, so their products stay the same
        x = torch.cat([x[..., ::2], x[..., 1::2]], dim=-1)
    return x * cos[:, None] + rotate_half(x) * sin[:, None]


def visibility(
    config: DrafterConfig, layer: int, anchors: Tensor, rows: int, first: int, length: int
) -> Tensor:
    """Which keys each block row sees: [N, 1, A * rows, context + A * rows], for anchors [N, A].

    The context keys are positions `first` to `length` - 1; the blocks' own keys follow them.
    """
    window = config.window(layer)
    device = anchors.device
    block_count = anchors.shape[1]
    # For each of the A * rows queries: its row within its block, its block, and that one's anchor.
    row = torch.arange(rows, device=device).repeat(block_count)
    block = torch.arange(block_count, device=device).repeat_interleave(rows)
    anchor = anchors[:, block, None]
    position = torch.arange(first, length, device=device)
    sees_context = position < anchor
    sees_block = block[:, None] == block
    if config.causal(layer):
        sees_block &= row <= row[:, None]
    if window is not None and config.layout == "speculators":  # measured from the anchor
        sees_context &= position >= anchor - window
    elif window is not None:  # measured from each query
        sees_context &= anchor + row[:, None] - position < window
        sees_block &= (row - row[:, None]).abs() < window
    return torch.cat([sees_context, sees_block.expand(len(anchors), -1, -1)], dim=-1)[:, None]


class Attention(nn.Module):
    """Attention from the blocks' rows to the cached context and to the blocks themselves."""

    def __init__(self, config: DrafterConfig) -> None:
        super().__init__()
        self.head_dim = config.head_dim
        hidden = config.hidden_size
        bias = config.attention_bias
        queries = config.num_attention_heads * self.head_dim
        keys = config.num_key_value_heads * self.head_dim
        self.q_proj = nn.Linear(hidden, queries, bias=bias)
        self.k_proj = nn.Linear(hidden, keys, bias=bias)
        self.v_proj = nn.Linear(hidden, keys, bias=bias)
        self.o_proj = nn.Linear(queries, hidden, bias=bias)
        self.q_norm = Norm(self.head_dim, config)
        self.k_norm = Norm(self.head_dim, config)

    def keys_and_values(self, x: Tensor, rope: Rope) -> tuple[Tensor, Tensor]:
        """Keys and values [N, key-value heads, T, head_dim] of context or block rows [N, T, H]."""
        keys = _rotate(self.k_norm(self._heads(self.k_proj(x))), rope)
        values = self._heads(self.v_proj(x))
        return keys, values

    def forward(
        self,
        blocks: Tensor,
        rope: Rope,
        context: GrowingLayer,
        first: int,
        mask: Tensor | None,
        report: Report = unobserved,
    ) -> Tensor:
        """Attend from blocks [N, A, rows, H]. Context before position `first` is left out."""
        x = blocks.flatten(1, 2)  # [N, A * rows, H]
        queries = _rotate(self.q_norm(self._heads(self.q_proj(x))), rope)
        keys, values = context.peek(*self.keys_and_values(x, rope))
        report("attention", lambda: _weights(queries, keys[:, :, first:], mask)[0])
        mixed = grouped_attention(queries, keys[:, :, first:], values[:, :, first:], mask)
        return self.o_proj(mixed.transpose(1, 2).flatten(2)).view_as(blocks)

    def _heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.head_dim)).transpose(1, 2)


def _weights(queries: Tensor, keys: Tensor, mask: Tensor | None) -> Tensor:
    """The attention weights, for observers: the fused attention never forms them."""
    keys = keys.repeat_interleave(queries.shape[1] // keys.shape[1], dim=1)
    scores = queries.float() @ keys.float().mT / queries.shape[-1] ** 0.5
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf)
    return scores.softmax(-1)


class Layer(nn.Module):
    """Attention, then the MLP. DFlash2 wraps each in convolutions."""

    def __init__(self, config: DrafterConfig, qwen: Qwen3Config) -> None:
        super().__init__()
        self.input_layernorm = Norm(config.hidden_size, config)
        self.self_attn = Attention(config)
        self.post_attention_layernorm = Norm(config.hidden_size, config)
        self.mlp = Qwen3MLP(qwen)
        shape = (config.hidden_size, config.conv_kernel_size, config.conv_group_size)
        self.attention_conv = Convolution(*shape) if config.method == "dflash2" else None
        self.mlp_conv = Convolution(*shape) if config.method == "dflash2" else None

    def forward(
        self,
        x: Tensor,
        rope: Rope,
        context: GrowingLayer,
        first: int,
        mask: Tensor | None,
        report: Report = unobserved,
    ) -> Tensor:
        def attend(rows: Tensor) -> Tensor:
            return self.self_attn(rows, rope, context, first, mask, report)

        x = x + _wrapped(self.attention_conv, attend, self.input_layernorm(x), report)
        x = x + _wrapped(self.mlp_conv, self.mlp, self.post_attention_layernorm(x), report)
        report("layer", lambda: x[0, 0])
        return x


def _wrapped(
    conv: Convolution | None, sublayer: Callable[[Tensor], Tensor], x: Tensor, report: Report
) -> Tensor:
    """Run a sublayer, between its two convolutions if it has them."""
    return sublayer(x) if conv is None else conv(x, sublayer, report)


def backbone_config(config: DrafterConfig) -> Qwen3Config:
    """The settings in the form that Transformers' Qwen3 parts take."""
    values = config.model_dump(mode="json", include=set(BACKBONE_KEYS))
    return Qwen3Config(**values, use_sliding_window=config.sliding_window is not None)
