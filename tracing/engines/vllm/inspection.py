"""What a worker's model runner says of itself. Like the taps, this needs only vLLM's packages."""

from typing import Any

import torch

_LOOKUPS = ("ngram", "ngram_gpu")


def unsupported(runner: Any) -> str | None:
    """Why this engine cannot be traced, if it cannot."""
    speculative, parallel = (
        runner.vllm_config.speculative_config,
        runner.vllm_config.parallel_config,
    )
    if speculative is not None and speculative.method == "suffix":
        return "its suffix speculator pads its drafts, and the padding cannot be told from them"
    if speculative is not None and speculative.rejection_sample_method != "standard":
        return f"its rejection_sample_method is {speculative.rejection_sample_method}"
    if getattr(speculative, "enable_adaptive_verification", False):
        return "enable_adaptive_verification is on"
    if getattr(parallel, "enable_batch_sharded_sampling", False):
        return "enable_batch_sharded_sampling is on"
    return "data_parallel_size is above 1" if parallel.data_parallel_size > 1 else None


def describe(runner: Any) -> dict[str, Any]:
    config, device = runner.vllm_config, runner.device
    speculative = config.speculative_config
    found = {
        "target": _model(config.model_config),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "context": config.model_config.max_model_len,
        "engine_args": {
            "enforce_eager": config.model_config.enforce_eager,
            "enable_prefix_caching": config.cache_config.enable_prefix_caching,
            "kv_cache_dtype": getattr(speculative, "kv_cache_dtype", None)
            or config.cache_config.cache_dtype,
            "tensor_parallel_size": config.parallel_config.tensor_parallel_size,
        },
    }
    if runner.speculator is None:
        return found
    if speculative.method in _LOOKUPS:
        slots = speculative.num_speculative_tokens
        own = {
            "min_ngram": speculative.prompt_lookup_min,
            "max_ngram": speculative.prompt_lookup_max,
        }
        found |= {"method": "ngram", "drafter": {"name": "ngram"}, "draft_sampling": "greedy"}
        return found | {"slots": slots, "in_force": {"block_size": slots + 1} | own}
    return found | {
        "method": _method(runner.speculator, speculative.method),
        "drafter": _model(speculative.draft_model_config),
        "slots": speculative.num_speculative_tokens,
        "draft_sampling": speculative.draft_sample_method,
        "in_force": _in_force(runner),
    }


def _model(config: Any) -> dict[str, Any]:
    return {
        "name": config.model,
        "revision": config.revision,
        "dtype": str(config.dtype).removeprefix("torch."),
        "quantization": config.quantization,
    }


def _method(speculator: Any, configured: str) -> str:
    """DFlash2, and other relatives of DFlash, are all configured as `dflash`."""
    own = type(speculator).__name__.removesuffix("Speculator").lower()
    return own if configured == "dflash" else configured


def _in_force(runner: Any) -> dict[str, Any]:
    """Drafter settings as the engine has built them, which is not always as a config says."""
    speculator, found = runner.speculator, dict[str, Any]()
    if hasattr(speculator, "sample_from_anchor"):
        found["sample_from_anchor"] = bool(speculator.sample_from_anchor)
    for module in runner.get_model().modules():
        if layers := getattr(module, "aux_hidden_state_layers", None):
            found["target_layer_ids"] = sorted({layer - 1 for layer in layers})
    if hasattr(speculator.model, "get_draft_attn_causal"):
        found["causal_layers"] = list(map(bool, speculator.model.get_draft_attn_causal()))
    draft = runner.vllm_config.speculative_config.draft_model_config.hf_config
    if getattr(draft, "is_neox_style", True) is False:  # some versions copy it from the target
        found["is_neox_style"] = False
    return found
