"""The memory that decoding needs beside the weights, worked out from configs alone."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionCacheLayerMixin

from dflash2.model.kv_cache import target_cache


@dataclass(frozen=True)
class CacheSizes:
    """The sizes of a language model's cache for one sequence."""

    token_bytes: int  # of one token's keys and values, in one attention layer
    windows: list[int | None]  # of each attention layer: the most tokens it keeps, if limited
    state_bytes: int  # of all recurrent layers together, whatever the length

    def attention_bytes(self, tokens: int) -> int:
        """The bytes of the keys and values of a text of this length, with no spare rows."""
        return self.token_bytes * sum(min(tokens, window or tokens) for window in self.windows)


def cache_sizes(config: Any, dtype: torch.dtype) -> CacheSizes:
    """The sizes of the cache of a model with this config."""
    layers = target_cache(config).layers
    text = config.get_text_config(decoder=True)
    windows = [
        getattr(layer, "sliding_window", None)
        for layer in layers
        if isinstance(layer, DynamicLayer)
    ]
    recurrent_layers = sum(isinstance(layer, LinearAttentionCacheLayerMixin) for layer in layers)
    token_bytes = 2 * _key_width(text) * dtype.itemsize if windows else 0
    return CacheSizes(token_bytes, windows, recurrent_layers * _state_bytes(text, dtype))


def _key_width(text: Any) -> int:
    """The numbers in one token's keys, over all heads of a layer."""
    heads = text.num_attention_heads
    head_width = getattr(text, "head_dim", None) or text.hidden_size // heads
    return int((getattr(text, "num_key_value_heads", None) or heads) * head_width)


def _state_bytes(text: Any, dtype: torch.dtype) -> int:
    """The bytes of one recurrent layer's state. Only the kind in Qwen's hybrids is counted."""
    if not hasattr(text, "linear_num_value_heads"):
        return 0
    key_width = text.linear_num_key_heads * text.linear_key_head_dim
    value_width = text.linear_num_value_heads * text.linear_value_head_dim
    matrices = value_width * text.linear_key_head_dim * torch.float32.itemsize
    convolution = (2 * key_width + value_width) * text.linear_conv_kernel_dim * dtype.itemsize
    return int(matrices + convolution)
