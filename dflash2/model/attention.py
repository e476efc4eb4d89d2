"""Masked attention with grouped queries, without a copy of a long context's keys for each head.

CUDA's fused kernels take a mask or grouped queries, but not both. So Transformers repeats the keys
and values for each head, and PyTorch does so in float32 and makes all scores too. Here each group
becomes one sequence of a batch, whose heads are views of the same keys.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor
from torch.nn import functional as F
from transformers.modeling_utils import ALL_ATTENTION_FUNCTIONS

MANY_KEYS = 4096  # up to here the copies are small, and attention is left as it is


def grouped_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
    """Attend from queries [N, heads, rows, D] to keys and values [N, groups, T, D]."""
    if not _should_share(queries, keys, mask):
        return F.scaled_dot_product_attention(queries, keys, values, mask, enable_gqa=True)
    mixed = F.scaled_dot_product_attention(*_groups_as_batch(queries, keys, values), mask)
    return mixed.flatten(0, 1)[None]


@contextmanager
def with_shared_keys() -> Iterator[None]:
    """Have Transformers' `sdpa` attention share the keys in the same way, within the block."""
    sdpa = ALL_ATTENTION_FUNCTIONS["sdpa"]
    ALL_ATTENTION_FUNCTIONS["sdpa"] = partial(_sharing_sdpa, sdpa)
    try:
        yield
    finally:
        ALL_ATTENTION_FUNCTIONS["sdpa"] = sdpa


def _sharing_sdpa(
    sdpa: Any,
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    **options: Any,
) -> tuple[Tensor, Any]:
    """Call Transformers' `sdpa`, whose parameters these are. It gives [N, rows, heads, D]."""
    if not _should_share(query, key, attention_mask) or options.get("position_bias") is not None:
        return sdpa(module, query, key, value, attention_mask, **options)
    # Given the module, it would repeat the keys. The mask already says what is causal.
    mixed, weights = sdpa(None, *_groups_as_batch(query, key, value), attention_mask, **options)
    return mixed.transpose(0, 1).flatten(1, 2)[None], weights


def _should_share(queries: Tensor, keys: Tensor, mask: Tensor | None) -> bool:
    """Whether this is inference on one long text, with groups and one mask for all heads."""
    if mask is None or keys.shape[2] <= MANY_KEYS or queries.requires_grad:
        return False
    return len(queries) == 1 and mask.shape[1] == 1 and keys.shape[1] < queries.shape[1]


def _groups_as_batch(
    queries: Tensor, keys: Tensor, values: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Views [groups, heads a group, rows or T, D] of one text's queries, keys and values."""
    grouped = queries[0].unflatten(0, (keys.shape[1], -1))
    shared = (-1, grouped.shape[1], -1, -1)
    return grouped, keys[0, :, None].expand(shared), values[0, :, None].expand(shared)
