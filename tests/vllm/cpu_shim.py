"""Plain torch for the few kernels that the released CUDA wheel cannot run on a CPU."""

import types

import torch
import triton.language as tl
from torch.nn import functional as F
from vllm import _custom_ops as ops
from vllm.v1.attention.backends import cpu_attn
from vllm.v1.sample.ops import topk_topp_sampler
from vllm.v1.worker import cpu_worker
from vllm.v1.worker.gpu.sample import gumbel
from vllm.v1.worker.gpu.spec_decode import rejection_sampler_utils

_library = torch.library.Library("_C", "FRAGMENT")
_library.define("init_cpu_memory_env(int[] nodes) -> ()")
_library.impl("init_cpu_memory_env", lambda nodes: None, "CompositeExplicitAutograd")
_library.define("silu_and_mul(Tensor(a!) out, Tensor x) -> ()")  # looked up, and never called


def rms_norm(out, x, weight, eps):
    if weight.dim() == 2:  # one row for each of the drafter's layers
        weight = weight.view(len(weight), *[1] * (x.dim() - 2), -1)
    out.copy_(F.rms_norm(x.float(), x.shape[-1:], eps=eps).to(x.dtype) * weight)


def rotary_embedding(positions, query, key, head_dim, table, neox):
    assert neox
    cos, sin = table[positions][:, None].chunk(2, -1)
    half = cos.shape[-1]
    for tensor in (query, key):
        if tensor is not None:
            heads = tensor.view(len(positions), -1, head_dim)
            a, b = heads[..., :half].clone(), heads[..., half : 2 * half].clone()
            heads[..., :half], heads[..., half : 2 * half] = a * cos - b * sin, b * cos + a * sin


def store(key, value, key_cache, value_cache, slots, *args, **kwargs):
    count, page = min(len(slots), len(key)), key_cache.shape[2]
    used = slots[:count] >= 0
    places = slots[:count][used].long()
    key_cache[places // page, :, places % page] = key[:count][used]
    value_cache[places // page, :, places % page] = value[:count][used]


def attend(*, query, key_cache, value_cache, output, query_start_loc, seq_lens, block_table, **how):
    assert not how["softcap"] and how["s_aux"] is None and how["alibi_slopes"] is None
    assert how["sliding_window"] in (-1, (-1, -1))
    page, bounds = key_cache.shape[2], query_start_loc.tolist()
    for row, length in enumerate(seq_lens.tolist()):
        low, high = bounds[row : row + 2]
        if low == high or length == 0:
            continue
        pages = block_table[row, : -(-length // page)].long()
        k, v = (
            c[pages].transpose(0, 1).flatten(1, 2)[None, :, :length]
            for c in (key_cache, value_cache)
        )
        seen = torch.arange(length) <= torch.arange(length - (high - low), length)[:, None]
        q, mask = query[low:high].transpose(0, 1)[None], seen if how["causal"] else None
        mixed = F.scaled_dot_product_attention(q, k, v, mask, scale=how["scale"], enable_gqa=True)
        output[low:high] = mixed[0].transpose(0, 1)


ops.rms_norm, ops.rotary_embedding = rms_norm, rotary_embedding
cpu_attn.ops.cpu_attn_get_scheduler_metadata = lambda **kwargs: None
cpu_attn.ops.cpu_attn_reshape_and_cache = store
cpu_attn.ops.cpu_attention_with_kv_cache = attend
# The top-k kernel does not run under Triton's interpreter; vLLM has the same in torch.
topk_topp_sampler.apply_top_k_top_p_triton = lambda logits, k, p, **hints: (
    topk_topp_sampler.apply_top_k_top_p_pytorch(logits, k, p)
)
for _module in (gumbel, rejection_sampler_utils):  # Triton's interpreter has no libdevice
    if hasattr(_module, "tldevice"):
        _module.tldevice = types.SimpleNamespace(
            log1p=lambda x: tl.log(1.0 + x.to(tl.float64)).to(x.dtype)
        )


class Worker(cpu_worker.CPUWorker):
    pass
