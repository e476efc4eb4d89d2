"""The meter of memory, against sizes that are known."""

import torch
from torch.nn import functional as F

from tests.peak_memory import measured


def test_a_storage_counts_once_and_until_its_last_view_is_gone():
    weight = torch.empty(1000, device="meta")
    with measured() as meter:
        torch.empty(1000)
        view = (weight.view(10, 100) * 2)[:1].add_(1)
        assert (meter.live, meter.peak) == (4000, 4000)
        for _ in range(2):
            weight.double()
        assert (meter.live, meter.peak) == (4000, 12_000)
        del view
        assert meter.live == 0


def attention_peak(key_heads, masked):
    queries = torch.empty(1, 8, 100, 16, dtype=torch.bfloat16, device="meta")
    keys = queries.new_empty(1, key_heads, 1000, 16)
    mask = torch.empty(100, 1000, dtype=torch.bool, device="meta") if masked else None
    with measured() as meter, torch.inference_mode():
        F.scaled_dot_product_attention(queries, keys, keys, mask, enable_gqa=True)
    return meter.peak


def test_scores_count_only_where_cuda_has_no_fused_kernel():
    one_head = 100 * 1000 * 2
    assert attention_peak(key_heads=2, masked=False) < one_head
    assert one_head < attention_peak(key_heads=8, masked=True) < 2 * one_head
    assert attention_peak(key_heads=2, masked=True) > 8 * 2 * one_head


def test_a_gradient_counts():
    weight = torch.empty(1000, device="meta", requires_grad=True)
    with measured() as meter:
        weight.square().sum().backward()
        assert meter.live == 4000
