"""The memory that decoding needs beside the weights, worked out from configs alone."""

from dataclasses import astuple, dataclass
from typing import Any

import torch
from transformers.cache_utils import DynamicLayer, LinearAttentionCacheLayerMixin

from dflash2.chunks import CHUNK_TOKENS, LOGIT_ROWS
from dflash2.model.config import DrafterConfig
from dflash2.model.kv_cache import target_cache

_SPARE_ROWS = 1.25  # a cache that is full grows by a quarter


@dataclass(frozen=True)
class Widths:
    """The widths of a language model's layers. Where its layers differ, each is the largest."""

    hidden: int
    mlp: int
    heads: int  # of attention; 0 if it has none
    heads_a_key: int  # the heads that share one head of keys
    keys: int  # the numbers in one token's keys, over all heads
    recurrent_values: int  # in a hybrid of Qwen's kind; otherwise 0

    @classmethod
    def of(cls, config: Any) -> "Widths":
        layers = config.get_text_config(decoder=True).per_layer_config
        by_layer = [astuple(cls._of_layer(layer)) for layer in layers]
        return cls(*map(max, zip(*by_layer, strict=True)))

    @classmethod
    def _of_layer(cls, layer: Any) -> "Widths":
        hidden = layer.hidden_size
        mlp = getattr(layer, "intermediate_size", None) or 4 * hidden
        heads = getattr(layer, "num_attention_heads", 0)
        key_heads = getattr(layer, "num_key_value_heads", None) or heads
        head_width = getattr(layer, "head_dim", None) or hidden // max(1, heads)
        value_heads = getattr(layer, "linear_num_value_heads", 0)
        return cls(
            hidden=hidden,
            mlp=max(mlp) if isinstance(mlp, list) else mlp,  # some configs list it by layer
            heads=heads,
            heads_a_key=heads // max(1, key_heads),
            keys=key_heads * head_width,
            recurrent_values=value_heads * getattr(layer, "linear_value_head_dim", 0),
        )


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
    token_bytes = 2 * config.num_key_value_heads * config.head_dim * dtype.itemsize
    return CacheSizes(token_bytes, [None] * config.num_hidden_layers, state_bytes=0)


def pass_bytes(config: Any, dtype: torch.dtype, tokens: int) -> int:
    """The bytes that one pass of the target holds for a moment, at the end of so many tokens.

    This is an estimate from above, and a test holds it against the published shapes.
    """
    text = config.get_text_config(decoder=True)
    widths = Widths.of(config)
    hidden = widths.hidden
    rows = min(tokens, CHUNK_TOKENS)
    widest_layer = max(3 * widths.mlp, 14 * widths.recurrent_values)  # numbers held a token
    activations = rows * (widest_layer + 12 * hidden) * torch.float32.itemsize
    logits = 2 * min(tokens, LOGIT_ROWS) * text.vocab_size * torch.float32.itemsize
    mask = rows * tokens * (1 + dtype.itemsize)
    keys_for_each_head = 2 * tokens * hidden * dtype.itemsize
    expanded_layer = widths.mlp * hidden * dtype.itemsize  # a quantised one, for its product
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
    token_bytes = 2 * Widths.of(config).keys * dtype.itemsize
    return CacheSizes(token_bytes, windows, recurrent_layers * _state_bytes(text, dtype))


def _state_bytes(text: Any, dtype: torch.dtype) -> int:
    """The bytes of one recurrent layer's state. Only the kind in Qwen's hybrids is counted."""
    if not hasattr(text, "linear_num_value_heads"):
        return 0
    key_width = text.linear_num_key_heads * text.linear_key_head_dim
    value_width = text.linear_num_value_heads * text.linear_value_head_dim
    matrices = value_width * text.linear_key_head_dim * torch.float32.itemsize
    convolution = (2 * key_width + value_width) * text.linear_conv_kernel_dim * dtype.itemsize
    return int(matrices + convolution)
