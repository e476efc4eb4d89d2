"""The sizes of the self-test's models: the published ones, and small ones with the same heads.

The head sizes choose a GPU's kernels, so the small models run the kernels that the large ones will.
"""

from typing import Any

import transformers

from dflash2.model.config import DrafterConfig, Method

PUBLISHED_TARGET: dict[str, Any] = {  # the text model of Qwen3.8-27B
    "vocab_size": 248_320,
    "hidden_size": 5120,
    "intermediate_size": 17_408,
    "num_hidden_layers": 64,
    "num_attention_heads": 24,
    "num_key_value_heads": 4,
    "head_dim": 256,
    "linear_num_key_heads": 16,
    "linear_num_value_heads": 48,
    "linear_key_head_dim": 128,
    "linear_value_head_dim": 128,
    "max_position_embeddings": 262_144,
    "mamba_ssm_dtype": "float32",
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 1e7,
        "partial_rotary_factor": 0.25,
        "mrope_section": [11, 11, 10],
        "mrope_interleaved": True,
    },
}
PUBLISHED_DRAFTER: dict[str, Any] = {  # its DFlash2 drafter
    "method": "dflash2",
    "vocab_size": 248_320,
    "hidden_size": 5120,
    "intermediate_size": 17_408,
    "num_hidden_layers": 5,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "max_position_embeddings": 262_144,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e7},
    "layer_types": ["sliding_attention"] * 5,
    "sliding_window": 2048,
    "is_causal": False,
    "target_layer_ids": [5, 19, 33, 47, 61],
    "num_target_layers": 64,
    "block_size": 8,
    "mask_token_id": 248_070,
    "conv_kernel_size": 2,
    "conv_group_size": 16,
    "selector_rank": 256,
    "selector_top_k": 16,
}

_SMALL = {"vocab_size": 512, "hidden_size": 256, "intermediate_size": 512}
_WINDOW = 16  # shorter than the self-test's texts
_NO_END = {"bos_token_id": None, "eos_token_id": None}


def hybrid_config(text: dict[str, Any]) -> Any:
    """A hybrid's config in its multimodal wrapper, as published, but with a tiny vision tower."""
    vision = {"depth": 1, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2}
    vision["out_hidden_size"] = text["hidden_size"]
    config = transformers.Qwen3_5Config(text_config=text | _NO_END, vision_config=vision)
    config.architectures = ["Qwen3_5ForConditionalGeneration"]
    return config


def small_target(name: str) -> Any:
    """A small random model of the class of Qwen3.8, Qwen3 or Muse Glimmer.

    Its weights are large, so that the past matters to its logits.
    """
    sizes: dict[str, Any] = _SMALL | _NO_END | {"num_hidden_layers": 4, "initializer_range": 0.06}
    sizes |= {"num_attention_heads": 4, "num_key_value_heads": 2}
    if name == "Qwen3.8":
        sizes |= {"linear_num_key_heads": 2, "linear_num_value_heads": 6}
        return with_long_memory(
            transformers.Qwen3_5ForConditionalGeneration(hybrid_config(PUBLISHED_TARGET | sizes))
        )
    sizes["head_dim"] = 128
    if name == "Qwen3":
        return transformers.Qwen3ForCausalLM(transformers.Qwen3Config(**sizes))
    vision = {"num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.MuseGlimmerConfig(
        text_config=sizes | {"sliding_window": _WINDOW},
        vision_config=vision | {"hidden_size": 16, "intermediate_size": 16},
        out_hidden_size=64,
        projector_hidden_size=16,
    )
    return transformers.MuseGlimmerForConditionalGeneration(config)


def with_long_memory(hybrid: Any) -> Any:
    """Make a hybrid's recurrent state fade slowly, and return the model.

    A random one fades within a token or two, and would hide a wrong rollback.
    """
    for name, parameter in hybrid.named_parameters():
        if name.endswith("A_log"):
            parameter.data.fill_(-3)
    return hybrid


def small_drafter(method: Method) -> DrafterConfig:
    """The config of a drafter that suits the small targets."""
    sizes: dict[str, Any] = _SMALL | {"num_attention_heads": 8, "num_key_value_heads": 4}
    sizes |= {"num_hidden_layers": 2, "layer_types": ["sliding_attention"] * 2}
    sizes |= {"target_layer_ids": [0, 2], "num_target_layers": 4, "mask_token_id": 511}
    sizes |= {"method": method, "sliding_window": _WINDOW}
    if method == "dspark":
        sizes |= {"block_size": 7, "sample_from_anchor": True}
        sizes |= {"markov_rank": 256, "enable_confidence_head": True}
    return DrafterConfig.checked(PUBLISHED_DRAFTER | sizes)


def with_depth(layers: int) -> tuple[Any, DrafterConfig]:
    """The published pair's configs, with so many layers in the target."""
    whole = PUBLISHED_TARGET["num_hidden_layers"]
    taps = [tap * layers // whole for tap in PUBLISHED_DRAFTER["target_layer_ids"]]
    drafter = PUBLISHED_DRAFTER | {"target_layer_ids": taps, "num_target_layers": layers}
    target = hybrid_config(PUBLISHED_TARGET | {"num_hidden_layers": layers})
    return target, DrafterConfig.checked(drafter)
