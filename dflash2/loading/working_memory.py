"""The memory that decoding needs beside the weights, worked out from configs alone."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionCacheLayerMixin

from dflash2.chunks import CHUNK_TOKENS, LOGIT_ROWS
from dflash2.model.config import DrafterConfig
from dflash2.model.kv_cache import target_cache

_SPARE_ROWS = 1.25  # a cache that is full grows by a quarter


@dataclass(frozen=True)
class CacheSizes:
    """The sizes of a language model's cache for one sequence."""

    token_bytes: int  # of one token's keys and values, in one attention layer
    windows: list[int | None]  # of each attention layer: the most tokens it keeps, if limited
    state_bytes: int  # of all recurrent layers together, whatever the length

    def attention_bytes(self, tokens: int) -> int:
        """The bytes of the keys and values of a text of this length, with no spare rows."""
        return self.token_bytes * sum(min(tokens, window or tokens) for window in self.windows)

    def decoding_bytes(self, tokens: int) -> int:
        """The bytes of the whole cache while a text of this length is decoded."""
        return int(_SPARE_ROWS * self.attention_bytes(tokens)) + self.state_bytes

    def rollback_bytes(self, width: int) -> int:
        """The bytes that let a verify of this width be undone.

        They are the recurrent state after each token, and the copies that the first verify makes.
        """
        return (width + 2) * self.state_bytes if width > 1 else 0


def drafter_cache_sizes(config: DrafterConfig, dtype: torch.dtype) -> CacheSizes:
    """The sizes of a block drafter's cache, which keeps every token even in a sliding layer."""
    token_bytes = 2 * _key_width(config) * dtype.itemsize
    return CacheSizes(token_bytes, [None] * config.num_hidden_layers, state_bytes=0)


def pass_bytes(config: Any, dtype: torch.dtype, tokens: int) -> int:
    """The bytes that one pass of the target holds for a moment, at the end of so many tokens.

    This is an estimate from above, and a test holds it against the published shapes.
    """
    text = config.get_text_config(decoder=True)
    hidden = text.hidden_size
    mlp = getattr(text, "intermediate_size", None) or 4 * hidden
    rows = min(tokens, CHUNK_TOKENS)
    widest_layer = 3 * mlp  # the numbers that it holds for each token
    if hasattr(text, "linear_num_value_heads"):
        values = text.linear_num_value_heads * text.linear_value_head_dim
        widest_layer = max(widest_layer, 14 * values)
    activations = rows * (widest_layer + 12 * hidden) * torch.float32.itemsize
    logits = 2 * min(tokens, LOGIT_ROWS) * text.vocab_size * torch.float32.itemsize
    mask = rows * tokens * (1 + dtype.itemsize)
    keys_for_each_head = 2 * tokens * hidden * dtype.itemsize
    expanded_layer = mlp * hidden * dtype.itemsize  # a quantised one, for its product
    return int(activations + logits + mask + keys_for_each_head + expanded_layer)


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
