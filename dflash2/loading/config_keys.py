"""The keys that a drafter's `config.json` may hold, grouped by what becomes of them."""

from typing import Any

from transformers import PreTrainedConfig

from dflash2.model.config import BACKBONE_KEYS, SELECTOR_KEYS, DrafterConfig

SCALE_KEYS = ("input_embedding_scale", "output_multiplier", "final_logit_softcapping")
DSPARK_DEFAULTS = {
    "markov_rank": 256,
    "enable_confidence_head": True,
    "confidence_head_with_markov": True,
}
DSPARK_KEYS = tuple(DSPARK_DEFAULTS)
# Keys that overrule their plain namesakes in SGLang. They are taken only where the two agree.
DSPARK_PREFIXED = {
    "dspark_block_size": "block_size",
    "dspark_markov_head_type": "markov_head_type",
    "dspark_markov_rank": "markov_rank",
    "dspark_noise_token_id": "mask_token_id",
    "dspark_target_layer_ids": "target_layer_ids",
}
# The keys of the parts that only one method has.
METHOD_KEYS = {"dflash2": SELECTOR_KEYS, "dspark": DSPARK_KEYS, "dflash": ()}
# The selector's defaults in the speculators layout. The authors' layout has none.
SPECULATORS_SELECTOR = {
    "conv_kernel_size": 2,
    "conv_group_size": 16,
    "selector_rank": 256,
    "selector_top_k": 16,
}
# Keys that matter only in training.
_TRAINING_KEYS = {
    "num_anchors",
    "max_anchors",
    "loss_decay_gamma",
    "confidence_head_alpha",
    "training_block_size",
}
SPECULATORS_KEYS = {
    "speculators_model_type",
    "speculators_config",
    "speculators_version",
    "transformer_layer_config",
    "aux_hidden_state_layer_ids",
    "sliding_window_non_causal",
}
# What Transformers may write into any model's config.
GENERAL_KEYS = {
    *PreTrainedConfig().to_dict(),
    "auto_map",
    "torch_dtype",
    "tie_word_embeddings",
    "has_no_defaults_at_init",
    "use_cache",
    "bos_token_id",
    "eos_token_id",
    "pad_token_id",
}
# Keys that are not implemented, each with the values under which it changes nothing.
UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "attention_sink_bias": (False,),
    "add_swa_attention_sink_bias": (False,),
    "add_full_attention_sink_bias": (False,),
    "attention_sinks": (False,),
    "attention_value_scale": (1,),
    "attention_mode": ("gqa",),
    "backbone_rotary_base": (),
    "causal": (),
    "dspark_draft_topk": (),
    "eagle_aux_hidden_state_layer_ids": (),
    "eagle_config": ({}, {"use_aux_hidden_state": True}),
    "logit_scale": (1,),
    "markov_head_type": ("vanilla",),
    "mlp_bias": (False,),
    "no_rope_layers": ([],),
    "partial_rotary_factor": (1,),
    "projector_type": ("dspark",),
    "quantization_config": (),
    "rope_interleaved": (False,),
    "swa_window_size": (),
    "text_config": (),
    "use_aux_hidden_state": (True,),
    "use_swa": (False,),
}
# The keys that are about drafting, as opposed to the backbone's shape.
DRAFTING_KEYS = {
    *DrafterConfig.model_fields,
    *UNSUPPORTED,
    *DSPARK_PREFIXED,
    "rope_dim",
    "rope_is_neox_style",
    "target_hidden_size",
    "v_head_dim",
    *_TRAINING_KEYS,
} - set(BACKBONE_KEYS)
KNOWN_KEYS = {
    *DRAFTING_KEYS,
    *BACKBONE_KEYS,
    *SPECULATORS_KEYS,
    *GENERAL_KEYS,
    "dflash_config",
    "dspark_config",
    "rope_theta",
    "rope_scaling",
}
