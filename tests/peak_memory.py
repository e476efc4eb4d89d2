"""A meter of the memory that a GPU would hold, for code that runs on the meta device.

    target, drafter = published_pair()
    with measured() as meter:
        commits = generate(target, drafter, prompt)
        next(commits)
    print(meter.live, meter.peak)

It counts each meta tensor that is made within the block, until its storage is freed. Weights that
were made before, and tensors on the CPU, do not count. It assumes:

- Attention takes the kernel that PyTorch documents for CUDA without cuDNN. A fused kernel makes no
  scores, copies no view, and only turns a boolean mask into numbers. Grouped queries with a mask,
  or in float32, have no fused kernel, so their scores and repeated keys count.
- Any other operation needs only its inputs and outputs. The allocator's rounding and
  fragmentation, workspaces, the CUDA context and the scratch space of quantised layers come on top.
- Every value that is read from the meta device is 0, and a generator for it is the CPU's.
"""

import weakref
from contextlib import contextmanager
from unittest.mock import patch

import torch
import transformers
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

from dflash2.model.drafter import Drafter
from dflash2.model.target import Target
from tracing.features.selftest import shapes

aten = torch.ops.aten


def published_pair(layers=shapes.PUBLISHED_TARGET["num_hidden_layers"]):
    """The published target and drafter in bfloat16, on the meta device."""
    target_config, drafter_config = shapes.with_depth(layers)
    with torch.device("meta"):
        model = transformers.Qwen3_5ForConditionalGeneration(target_config)
        drafter = Drafter(drafter_config)
    model = model.to(torch.bfloat16).eval().requires_grad_(False)
    return Target(model), drafter.to("meta", torch.bfloat16).eval().requires_grad_(False)


@contextmanager
def measured():
    """Give a `Meter` that counts until the block ends."""
    with patch("torch.Generator", _CpuGenerator), _AsOnCuda(), Meter() as meter:
        yield meter


class Meter(TorchDispatchMode):
    """The bytes that are `live` now, and their `peak`. Set `peak` to `live` to start it anew."""

    def __init__(self):
        super().__init__()
        self.live = 0
        self.peak = 0
        self._counted = set()
        self._layouts = {}  # of each call's result: working one out on the meta device is slow

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        inputs = _meta_tensors([*args, *kwargs.values()])
        call = (func, _described(args), _described(list(kwargs.items())))
        if inputs and call in self._layouts:
            shape, strides, dtype = self._layouts[call]
            result = torch.empty_strided(shape, strides, dtype=dtype, device="meta")
        else:
            result = func(*args, **kwargs)
        given = {tensor.untyped_storage()._cdata for tensor in inputs}
        for tensor in _meta_tensors([result]):
            if tensor.untyped_storage()._cdata not in given:
                self._count(tensor.untyped_storage())
                if tensor is result:
                    self._layouts[call] = (tensor.shape, tensor.stride(), tensor.dtype)
        return result

    def _count(self, storage):
        if storage._cdata not in self._counted:
            self._counted.add(storage._cdata)
            self.live += storage.nbytes()
            self.peak = max(self.peak, self.live)
            weakref.finalize(storage, self._forget, storage._cdata, storage.nbytes())

    def _forget(self, address, size):
        self._counted.remove(address)
        self.live -= size


def _meta_tensors(values):
    tensors = []
    for value in values:
        if isinstance(value, list | tuple):
            tensors += _meta_tensors(value)
        elif isinstance(value, torch.Tensor) and value.is_meta:
            tensors.append(value)
    return tensors


def _described(value):
    """All of an argument that decides the layout of a result."""
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    if isinstance(value, list | tuple):
        return tuple(_described(item) for item in value)
    if isinstance(value, torch.UntypedStorage):
        return value.nbytes()
    return type(value), value


class _CpuGenerator(torch.Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)


class _AsOnCuda(TorchFunctionMode):
    """Chooses attention's kernel as CUDA would, and lets values be read."""

    _READS = frozenset(
        ["cpu", "tolist", "item", "numpy", "__int__", "__float__", "__bool__", "__index__"]
    )

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if func is torch.Tensor.__setitem__ and _is_large_reading(args[2]):
            return None  # storing those zeros would fill this machine's own memory
        if args and isinstance(args[0], torch.Tensor) and args[0].is_meta:
            if func is F.scaled_dot_product_attention:
                return _attention(*args, **kwargs)
            if func.__name__ in self._READS or (func.__name__ == "to" and _to_cpu(args, kwargs)):
                zero = torch.zeros((), dtype=args[0].dtype, device="cpu")
                args = (zero.expand(args[0].shape), *args[1:])
        return func(*args, **kwargs)


def _is_large_reading(value):
    """Whether this is the stand-in for a large tensor that was read from the meta device."""
    if not isinstance(value, torch.Tensor) or value.is_meta:
        return False
    return value.numel() > 1 << 20 and not any(value.stride())


def _to_cpu(args, kwargs):
    place = args[1] if len(args) > 1 else kwargs.get("device")
    if isinstance(place, torch.Tensor):
        place = place.device
    return str(place) == "cpu"


def _attention(
    query, key, value, attn_mask=None, dropout_p=0.0, is_causal=False, scale=None, enable_gqa=False
):
    if attn_mask is not None and attn_mask.dtype == torch.bool:
        attn_mask = torch.zeros_like(attn_mask, dtype=query.dtype)
    if attn_mask is None and query.dtype != torch.float32:
        return aten._scaled_dot_product_flash_attention(query, key, value, 0.0, is_causal)[0]
    if query.shape[1] == key.shape[1]:
        if attn_mask is not None:
            attn_mask = attn_mask.expand(*query.shape[:-1], key.shape[-2])
        return aten._scaled_dot_product_efficient_attention(
            query, key, value, attn_mask, query.requires_grad, 0.0, is_causal
        )[0]
    return aten._scaled_dot_product_attention_math.default.decompose(
        query, key, value, attn_mask, 0.0, is_causal, enable_gqa=enable_gqa
    )[0]
