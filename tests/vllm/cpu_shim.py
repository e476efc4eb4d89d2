"""Plain torch for the few kernels that the released CUDA wheel cannot run on a CPU."""

import types

import torch
import triton.language as tl
from torch.nn import functional as F
from vllm import _custom_ops as ops
from vllm.forward_context import get_forward_context
from vllm.model_executor.layers.mamba.ops.cpu import gdn_attention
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
    cos, sin = table[positions][:, None].chunk(2, -1)
    half = cos.shape[-1]
    first = slice(0, half) if neox else slice(0, 2 * half, 2)
    second = slice(half, 2 * half) if neox else slice(1, 2 * half, 2)
    for tensor in (query, key):
        if tensor is not None:
            heads = tensor.view(len(positions), -1, head_dim)
            a = heads[..., first].clone()
            b = heads[..., second].clone()
            heads[..., first], heads[..., second] = a * cos - b * sin, b * cos + a * sin


def store(key, value, key_cache, value_cache, slots, *args, **kwargs):
    count, page = min(len(slots), len(key)), key_cache.shape[2]
    used = slots[:count] >= 0
    places = slots[:count][used].long()
    key_cache[places // page, :, places % page] = key[:count][used]
    value_cache[places // page, :, places % page] = value[:count][used]


def attend(
    *, query, key_cache, value_cache, output, query_start_loc, seq_lens, block_table, **options
):
    assert not options["softcap"] and options["s_aux"] is None and options["alibi_slopes"] is None
    window = options["sliding_window"]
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
        behind = torch.arange(length - (high - low), length)[:, None] - torch.arange(length)
        mask = behind >= (0 if options["causal"] else -length)
        mask &= behind.abs() < (window if window > 0 else length)
        q = query[low:high].transpose(0, 1)[None]
        mixed = F.scaled_dot_product_attention(
            q, k, v, mask, scale=options["scale"], enable_gqa=True
        )
        output[low:high] = mixed[0].transpose(0, 1)


def _recurrent_requests(plan):
    """Each request's token rows, its state slots, and how many tokens its last verify kept."""
    rows = torch.arange(plan.num_actual_tokens)
    mixed = plan.spec_sequence_masks is not None and plan.num_prefills + plan.num_decodes > 0
    speculative, plain = (plan.spec_token_indx, plan.non_spec_token_indx) if mixed else (rows, rows)
    for i in range(plan.num_spec_decodes):
        low, high = plan.spec_query_start_loc[i : i + 2]
        yield (
            speculative[low:high],
            plan.spec_state_indices_tensor[i],
            int(plan.num_accepted_tokens[i]),
        )
    for i in range(plan.num_decodes + plan.num_prefills):
        low, high = plan.non_spec_query_start_loc[i : i + 2]
        resumes = plan.has_initial_state is None or plan.has_initial_state[i]
        yield plain[low:high], plan.non_spec_state_indices_tensor[i : i + 1], int(resumes)


def gated_delta_rule(
    mixed_qkv: torch.Tensor,
    b: torch.Tensor,
    a: torch.Tensor,
    core_attn_out: torch.Tensor,
    layer_name: gdn_attention.LayerNameType,
) -> None:
    """A hybrid's linear attention. vLLM still chooses the slots, and so does the rollback."""
    context = get_forward_context()
    if context.attn_metadata is None:
        return
    layer = context.no_compile_layers[gdn_attention._resolve_layer_name(layer_name)]
    inputs, states = gdn_attention._conv_buffer_view(layer), layer.kv_cache[1]
    weight = gdn_attention._unpacked_conv_weight(layer)[:, None]
    past = weight.shape[-1] - 1
    for rows, slots, kept in _recurrent_requests(context.attn_metadata[layer.prefix]):
        before = inputs[slots[0], :, kept - 1 : kept - 1 + past] if kept else 0 * weight[:, 0, 1:]
        x = torch.cat([before, mixed_qkv[rows].T], dim=1)
        stored = x[:, 1:] if len(slots) > 1 else x[:, -past:]
        inputs[slots[0], :, : stored.shape[1]] = stored
        mixed = F.silu(F.conv1d(x[None], weight, layer.conv1d.bias, groups=len(x)))[0].T
        q, k, v = (part[0].float() for part in layer.rearrange_mixed_qkv(mixed.contiguous()))
        q, k = (
            (x * (x.square().sum(-1, True) + 1e-6).rsqrt()).repeat_interleave(
                v.shape[1] // x.shape[1], 1
            )
            for x in (q, k)
        )
        decay = (-layer.A_log.exp() * F.softplus(a[rows].float() + layer.dt_bias)).exp()
        state = states[slots[kept - 1]].float() if kept else torch.zeros(states.shape[1:])
        for t, row in enumerate(rows):  # the state is [heads, value, key]
            state = state * decay[t, :, None, None]
            change = (v[t] - (state * k[t, :, None]).sum(-1)) * b[row, :, None].sigmoid()
            state = state + change[..., None] * k[t, :, None]
            core_attn_out[row] = (state * q[t, :, None]).sum(-1) * q.shape[-1] ** -0.5
            states[slots[min(t, len(slots) - 1)]] = state


gdn_attention.cpu_gdn_attention_core = gated_delta_rule
# vLLM would repack the convolution's weights for a kernel that this wheel lacks.
torch.cpu._is_amx_tile_supported = torch.cpu._is_avx512_bf16_supported = lambda: False
ops.rms_norm, ops.rotary_embedding = rms_norm, rotary_embedding
cpu_attn.ops.cpu_attn_get_scheduler_metadata = lambda **kwargs: None
cpu_attn.ops.cpu_attn_reshape_and_cache = store
cpu_attn.ops.cpu_attention_with_kv_cache = attend
# The top-k kernel does not run under Triton's interpreter; vLLM has the same in torch.
topk_topp_sampler.apply_top_k_top_p_triton = lambda logits, k, p, **hints: (
    topk_topp_sampler.apply_top_k_top_p_pytorch(logits, k, p)
)
# From 0.36 a CPU has a kernel of its own for that, which this wheel lacks.
topk_topp_sampler.apply_top_k_top_p_cpu = topk_topp_sampler.apply_top_k_top_p_pytorch
for _module in (gumbel, rejection_sampler_utils):  # Triton's interpreter has no libdevice
    if hasattr(_module, "tldevice"):
        _module.tldevice = types.SimpleNamespace(
            log1p=lambda x: tl.log(1.0 + x.to(tl.float64)).to(x.dtype)
        )


class Worker(cpu_worker.CPUWorker):
    pass
