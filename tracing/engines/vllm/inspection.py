"""What a worker's model runner says of itself. Like the taps, this needs only vLLM's packages."""

from typing import Any

import torch

from tracing.engines.vllm.draft_options import HEAD_QUANTIZATION, MARKOV_TOP_K, TEMPERATURE_SCALE

_LOOKUPS = ("ngram", "ngram_gpu")
_DRAFTING_IN_THE_TARGET = ("single_forward", "double_forward")
# For a server that only reads prompts, and leaves the answers to another.
_PREFILL_ONLY = ("prefill_context_kv_only", "prefill_skip_draft_verification")


def unsupported(runner: Any) -> str | None:
    """Why this engine cannot be traced, if it cannot."""
    speculative = runner.vllm_config.speculative_config
    parallel = runner.vllm_config.parallel_config
    if speculative is not None and speculative.method == "suffix":
        return "its suffix speculator pads its drafts, and the padding cannot be told from them"
    if speculative is not None and speculative.method in _DRAFTING_IN_THE_TARGET:
        return f"its method {speculative.method} drafts within the target's own pass"
    for option in _PREFILL_ONLY:
        if getattr(speculative, option, False):
            return f"{option} is on, so it verifies no drafts"
    if speculative is not None and speculative.rejection_sample_method != "standard":
        return f"its rejection_sample_method is {speculative.rejection_sample_method}"
    if getattr(speculative, "enable_adaptive_verification", False):
        return "enable_adaptive_verification is on"
    if getattr(parallel, "enable_batch_sharded_sampling", False):
        return "enable_batch_sharded_sampling is on"
    if parallel.data_parallel_size > 1:
        return "data_parallel_size is above 1"
    return None


def describe(runner: Any) -> dict[str, Any]:
    """The runner's models and settings, as plain data that `description.py` makes a `Run` of."""
    config = runner.vllm_config
    device = runner.device
    speculative = config.speculative_config
    drafter_cache_dtype = getattr(speculative, "kv_cache_dtype", None)
    engine: dict[str, Any] = {
        "target": _model(config.model_config),
        "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
        "context": config.model_config.max_model_len,
        "engine_args": {
            "enforce_eager": config.model_config.enforce_eager,
            "enable_prefix_caching": config.cache_config.enable_prefix_caching,
            "kv_cache_dtype": drafter_cache_dtype or config.cache_config.cache_dtype,
            "tensor_parallel_size": config.parallel_config.tensor_parallel_size,
        },
    }
    if runner.speculator is None:
        return engine
    if speculative.method in _LOOKUPS:
        return engine | {
            "method": "ngram",
            "drafter": {"name": "ngram"},
            "draft_sampling": "greedy",
            "slots": speculative.num_speculative_tokens,
            "in_force": {
                "block_size": speculative.num_speculative_tokens + 1,
                "min_ngram": speculative.prompt_lookup_min,
                "max_ngram": speculative.prompt_lookup_max,
            },
        }
    engine["engine_args"] |= _draft_options(speculative)
    return engine | {
        "method": _method(runner.speculator, speculative.method),
        "drafter": _model(speculative.draft_model_config),
        "slots": speculative.num_speculative_tokens,
        "draft_sampling": speculative.draft_sample_method,
        "in_force": _in_force(runner),
    }


def _draft_options(speculative: Any) -> dict[str, Any]:
    """The options in force that change the drafts, and that only vLLM has."""
    options = {}
    # Given even where it is unset, so that a client can tell this tap from one that overlooks it.
    if hasattr(speculative, TEMPERATURE_SCALE):
        scale = getattr(speculative, TEMPERATURE_SCALE)
        options[TEMPERATURE_SCALE] = 1.0 if scale is None else scale
    # vLLM copies this option into the drafter's config, which may also hold it from the start.
    top_k = getattr(speculative.draft_model_config.hf_config, MARKOV_TOP_K, None)
    if top_k and speculative.method == "dspark":
        options[MARKOV_TOP_K] = top_k
    if quantization := getattr(speculative, HEAD_QUANTIZATION, None):
        options[HEAD_QUANTIZATION] = quantization
    return options


def _model(config: Any) -> dict[str, Any]:
    return {
        "name": config.model,
        "revision": config.revision,
        "dtype": str(config.dtype).removeprefix("torch."),
        "quantization": config.quantization,
    }


def _method(speculator: Any, configured: str) -> str:
    """The drafting method's name.

    DFlash2 and other relatives are all configured as `dflash`, so their class has to tell.
    """
    if configured == "dflash":
        return type(speculator).__name__.removesuffix("Speculator").lower()
    return configured


def _in_force(runner: Any) -> dict[str, Any]:
    """Drafter settings as the engine has built them, which is not always as a config says."""
    speculator = runner.speculator
    settings: dict[str, Any] = {}
    if hasattr(speculator, "sample_from_anchor"):
        settings["sample_from_anchor"] = bool(speculator.sample_from_anchor)
    for module in runner.get_model().modules():
        if layers := getattr(module, "aux_hidden_state_layers", None):
            # vLLM names the layer that a state goes into, and a config the one that it comes from.
            settings["target_layer_ids"] = sorted({layer - 1 for layer in layers})
    if hasattr(speculator.model, "get_draft_attn_causal"):
        settings["causal_layers"] = list(map(bool, speculator.model.get_draft_attn_causal()))
    speculative = runner.vllm_config.speculative_config
    hf_config = speculative.draft_model_config.hf_config
    # Some versions copy this from the target.
    settings["is_neox_style"] = getattr(hf_config, "is_neox_style", True) is not False
    if speculative.method in ("dflash", "dspark"):
        class_names = {type(module).__name__ for module in speculator.model.modules()}
        settings["use_gemma_norm"] = "GemmaRMSNorm" in class_names
    return settings
