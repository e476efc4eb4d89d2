"""Does the pair fit together, and in memory? Answered from the configs, before any download."""

from typing import Any

import psutil
import torch

from dflash2.config import DrafterConfig
from dflash2.drafter import Drafter
from dflash2.errors import UserError
from dflash2.loading import model_class

_HEADROOM = 1.05  # for caches and activations, at the least


def check_pair(drafter: DrafterConfig, target_config: Any) -> None:
    text = target_config.get_text_config(decoder=True)
    depth, deepest = text.num_hidden_layers, max(drafter.target_layer_ids)
    if drafter.hidden_size != text.hidden_size:
        problem = f"its hidden size is {drafter.hidden_size}, the target's {text.hidden_size}"
    elif drafter.vocab_size != text.vocab_size:
        problem = f"its vocabulary is {drafter.vocab_size:,}, the target's {text.vocab_size:,}"
    elif deepest >= depth:
        problem = f"it reads layer {deepest}, but the target's layers are 0 to {depth - 1}"
    elif drafter.num_target_layers not in (None, depth):
        problem = f"it was made for {drafter.num_target_layers} layers, the target has {depth}"
    else:
        return
    raise UserError(
        f"The drafter does not fit the target: {problem}. "
        "Choose a drafter trained for this target, or the drafter 'none'."
    )


def weight_bytes(
    target_config: Any, drafter: DrafterConfig | None, dtype: torch.dtype, trusted: bool = False
) -> int:
    """The size of both models' weights. A quantised target counts at the least it could be."""
    builder = model_class(target_config)
    text = target_config.get_text_config(decoder=True)
    with torch.device("meta"):
        try:
            model = builder.from_config(text, trust_remote_code=trusted)
        except ValueError:  # only the multimodal wrapper has a head
            model = builder.from_config(target_config, trust_remote_code=trusted)
        small = sum(p.numel() for p in Drafter(drafter).parameters()) if drafter else 0
    width: float = dtype.itemsize
    if quantization := getattr(target_config, "quantization_config", None):
        width = 1 if quantization.get("quant_method") == "fp8" else quantization.get("bits", 4) / 8
    return int(sum(p.numel() for p in model.parameters()) * width + small * dtype.itemsize)


def free_bytes(device: torch.device, spread: bool) -> list[int]:
    """Free memory on the device or, with `spread`, on every GPU."""
    if device.type == "cuda":
        places = range(torch.cuda.device_count()) if spread else [device.index or 0]
        return [torch.cuda.mem_get_info(index)[0] for index in places]
    return [psutil.virtual_memory().available]


def placement(needed: int, device: torch.device, free: list[int]) -> dict[str, Any]:
    """Arguments for `load_target`: none if the first device is enough, or else a spread."""
    if needed * _HEADROOM <= free[0]:
        return {}
    if needed * _HEADROOM <= sum(free):
        return {"device_map": "balanced"}
    raise UserError(
        f"The models' weights need {needed / 1e9:.1f} GB, but {device.type} has "
        f"{sum(free) / 1e9:.1f} GB free. Use --dtype bfloat16, a quantised or smaller target, "
        "or more GPUs; --engine-arg device_map=auto skips this check."
    )
