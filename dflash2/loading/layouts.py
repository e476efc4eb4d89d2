"""The two published layouts of `config.json`: the authors' and that of speculators.

A drafter that is read wrongly still gives the right text, only slower. So a key that changes the
maths is either honoured here or refused by name.
"""

import copy
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from transformers import CONFIG_MAPPING, PreTrainedConfig, Qwen3Config

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line
from dflash2.model.config import BACKBONE_KEYS, SELECTOR_KEYS, DrafterConfig, Method

_METHODS: dict[str, Method] = {
    "DFlash2DraftModel": "dflash2",
    "DFlashDraftModel": "dflash",
    "DSparkDraftModel": "dspark",
    "Qwen3DSparkModel": "dspark",
}
_SCALE_KEYS = ("input_embedding_scale", "output_multiplier", "final_logit_softcapping")
_DSPARK_DEFAULTS = {
    "markov_rank": 256,
    "enable_confidence_head": True,
    "confidence_head_with_markov": True,
}
DSPARK_KEYS = tuple(_DSPARK_DEFAULTS)
_TRAINING_KEYS = {
    *("num_anchors", "max_anchors", "loss_decay_gamma", "confidence_head_alpha"),
    "training_block_size",
}
_SPECULATORS_KEYS = {
    *("speculators_model_type", "speculators_config", "speculators_version"),
    *("transformer_layer_config", "aux_hidden_state_layer_ids", "sliding_window_non_causal"),
}
# What Transformers may write into any model's config.
_GENERAL_KEYS = {
    *PreTrainedConfig().to_dict(),
    *("auto_map", "torch_dtype", "tie_word_embeddings", "has_no_defaults_at_init", "use_cache"),
    *("bos_token_id", "eos_token_id", "pad_token_id"),
}
# Keys that are not implemented, each with the values under which it changes nothing.
_UNSUPPORTED: dict[str, tuple[Any, ...]] = {
    "attention_sink_bias": (False,),
    "add_swa_attention_sink_bias": (False,),
    "add_full_attention_sink_bias": (False,),
    "attention_sinks": (False,),
    "attention_value_scale": (1,),
    "attention_mode": ("gqa",),
    "backbone_rotary_base": (),
    "causal": (),
    "eagle_aux_hidden_state_layer_ids": (),
    "logit_scale": (1,),
    "markov_head_type": ("vanilla",),
    "mlp_bias": (False,),
    "no_rope_layers": ([],),
    "partial_rotary_factor": (1,),
    "projector_type": ("dspark",),
    "quantization_config": (),
    "rope_interleaved": (False,),
    "swa_window_size": (),
    "use_aux_hidden_state": (True,),
    "use_swa": (False,),
}
_OWN_KEYS = {
    *DrafterConfig.model_fields,
    *(*_UNSUPPORTED, "target_hidden_size", "v_head_dim"),
    *_TRAINING_KEYS,
} - set(BACKBONE_KEYS)
KNOWN_KEYS = {
    *(*_OWN_KEYS, *BACKBONE_KEYS, *_SPECULATORS_KEYS, *_GENERAL_KEYS),
    *("dflash_config", "dspark_config", "rope_theta", "rope_scaling"),
}


@dataclass(frozen=True)
class Sections:
    """The parts of a `config.json`."""

    top: Mapping[str, Any]
    backbone: Mapping[str, Any]  # the top level again, in the authors' layout
    nested: Mapping[str, Any]  # `dflash_config` and `dspark_config`

    @classmethod
    def of(cls, raw: Mapping[str, Any]) -> "Sections":
        backbone = raw.get("transformer_layer_config") if "speculators_model_type" in raw else raw
        if not isinstance(backbone, Mapping):
            raise UserError("The drafter's config.json lacks transformer_layer_config.")
        nested = {**(raw.get("dspark_config") or {}), **(raw.get("dflash_config") or {})}
        return cls(raw, backbone, nested)

    @property
    def speculators(self) -> bool:
        return self.backbone is not self.top

    @property
    def keys(self) -> dict[str, Any]:
        """Every key that has a value, the later sections first."""
        merged = {**self.backbone, **self.top, **self.nested}
        return {key: value for key, value in merged.items() if value is not None}

    @property
    def architecture(self) -> str:
        if self.speculators:
            return str(self.top["speculators_model_type"])
        return str((self.top.get("architectures") or ["unnamed"])[0])


def is_drafter(raw: Mapping[str, Any]) -> bool:
    """Whether a config is that of a drafter of any method, not of a language model."""
    named = re.search("Draft|DFlash|DSpark|Domino|Eagle3|Assistant", str(raw.get("architectures")))
    return bool(named or {"speculators_model_type", "dflash_config"} & raw.keys())


def is_language_model(raw: Mapping[str, Any]) -> bool:
    """Whether a config is that of an ordinary model, which drafts with no help from the target."""
    names = str(raw.get("architectures"))
    ordinary = re.search("ForCausalLM|LMHeadModel|ForConditionalGeneration", names)
    helped = re.search("eagle|mtp|medusa", names, re.I) or {"target_layer_ids"} & raw.keys()
    return bool(ordinary) and not helped and not is_drafter(raw)


def stated_drafts(keys: Mapping[str, Any]) -> int | None:
    """The drafts a step that a config in the speculators layout proposes to an engine."""
    proposals = (keys.get("speculators_config") or {}).get("proposal_methods") or [{}]
    return proposals[0].get("speculative_tokens")


def read_config(raw: Mapping[str, Any]) -> DrafterConfig:
    """Resolve the contents of a `config.json` in either layout."""
    try:
        return _resolved(Sections.of(raw))
    except (TypeError, AttributeError, KeyError) as error:
        raise UserError(f"The drafter's config.json is not valid: {first_line(error)}.") from None


def _resolved(sections: Sections) -> DrafterConfig:
    speculators, keys, method = sections.speculators, sections.keys, _method(sections)
    values = _backbone(sections)
    _refuse_unsupported(sections, values)

    block_size = keys.get("block_size", 8 if speculators else 16)
    # In the speculators layout the engines take an absent sample_from_anchor as false.
    anchor_drafts = method == "dspark" and (not speculators or stated_drafts(keys) == block_size)
    values |= {key: keys[key] for key in _SCALE_KEYS if key in keys}
    if values.get("final_logit_softcapping", 1) <= 0:
        del values["final_logit_softcapping"]
    values |= {
        "method": method,
        "block_size": block_size,
        "is_neox_style": keys.get("is_neox_style", True),
        "mask_token_id": keys.get("mask_token_id"),
        "sample_from_anchor": keys.get("sample_from_anchor", anchor_drafts),
        "num_target_layers": keys.get("num_target_layers"),
    }
    if keys.get("draft_vocab_size", values["vocab_size"]) != values["vocab_size"]:
        values["draft_vocab_size"] = keys["draft_vocab_size"]
    if method == "dflash2":
        defaults = (2, 16, 256, 16) if speculators else (0, 0, 0, 0)
        values |= {k: keys.get(k, d) for k, d in zip(SELECTOR_KEYS, defaults, strict=True)}
    if method == "dspark":
        values |= {key: keys.get(key, default) for key, default in _DSPARK_DEFAULTS.items()}
    if speculators:
        if "aux_hidden_state_layer_ids" not in keys:
            raise UserError("The drafter's config.json lacks aux_hidden_state_layer_ids.")
        values["layout"] = "speculators"
        values["target_layer_ids"] = [i - 1 for i in keys["aux_hidden_state_layer_ids"]]
        slides = "sliding_attention" in values["layer_types"]
        values["is_causal"] = False if keys.get("sliding_window_non_causal", slides) else None
    else:
        values["target_layer_ids"] = keys.get("target_layer_ids") or _spread_layers(values)
        values["is_causal"] = keys.get("is_causal")
    return DrafterConfig.checked(values)


def write_config(config: DrafterConfig) -> dict[str, Any]:
    """The contents of `config.json`, in the layout that the settings came from."""
    values = config.model_dump(mode="json")
    architecture = next(name for name, method in _METHODS.items() if method == config.method)
    backbone = {key: values[key] for key in BACKBONE_KEYS}
    backbone |= {"model_type": "qwen3", "use_sliding_window": config.sliding_window is not None}
    backbone |= {} if config.is_neox_style else {"is_neox_style": False}
    names = {"dflash2": SELECTOR_KEYS, "dspark": DSPARK_KEYS, "dflash": ()}
    own = {key: values[key] for key in ("block_size", "mask_token_id", *names[config.method])}
    own |= {k: values[k] for k in _SCALE_KEYS if values[k] != DrafterConfig.model_fields[k].default}
    if config.method == "dspark" or config.sample_from_anchor:
        own["sample_from_anchor"] = config.sample_from_anchor
    top = {
        "architectures": [architecture],
        "tie_word_embeddings": False,
        "draft_vocab_size": config.draft_vocab_size or config.vocab_size,
    }
    if config.layout == "speculators":
        proposal = {"proposal_type": "greedy", "speculative_tokens": config.slots()}
        return {
            **top,
            **own,
            "speculators_model_type": config.method,
            "speculators_config": {
                "algorithm": config.method,
                "default_proposal_method": "greedy",
                "proposal_methods": [proposal],
                "verifier": {"architectures": [], "name_or_path": None},
            },
            "transformer_layer_config": backbone,
            "aux_hidden_state_layer_ids": [i + 1 for i in config.target_layer_ids],
            "sliding_window_non_causal": config.is_causal is False,
        }
    own["target_layer_ids"] = values["target_layer_ids"]
    if config.method == "dspark":  # published DSpark configs repeat their keys at the top level
        own["markov_head_type"] = "vanilla"
        top |= own
        del own["sample_from_anchor"]  # vLLM refuses it inside dflash_config
    top |= {k: values[k] for k in ("is_causal", "num_target_layers") if values[k] is not None}
    return {**top, **backbone, "dflash_config": own}


def unsupported(what: str) -> UserError:
    return UserError(
        Advice(
            f"The drafter {what}, which the transformers engine does not implement, so it "
            "would draft wrongly. If vLLM runs this drafter, trace it with ",
            Use("engine", "vllm"),
            ".",
        )
    )


def _method(sections: Sections) -> Method:
    name = sections.architecture
    if sections.speculators:
        method = next((one for one in _METHODS.values() if one == name), None)
    else:
        method = "dspark" if sections.keys.get("projector_type") == "dspark" else _METHODS.get(name)
    if method is None and is_drafter(sections.top):
        raise unsupported(f"has the architecture {name}")
    if method is None:
        raise UserError(
            f"The drafter's architecture is {name}, not DFlash2, DFlash or DSpark. "
            "Check that the target and the drafter are not swapped."
        )
    return method


def _backbone(sections: Sections) -> dict[str, Any]:
    """Defaults, RoPE and the window are what the config's class made of them in training.

    That is `Qwen3Config` for the authors, and the class of `model_type` for speculators.
    """
    raw, kind = sections.backbone, sections.backbone.get("model_type", "qwen3")
    names = (*BACKBONE_KEYS, "rope_theta", "rope_scaling", "use_sliding_window")
    given = {key: copy.deepcopy(raw[key]) for key in (*names, "max_window_layers") if key in raw}
    try:
        if sections.speculators and kind != "qwen3":
            own = CONFIG_MAPPING[kind](**given)
            given = {k: x for k in BACKBONE_KEYS if (x := getattr(own, k, None)) is not None}
        if sections.speculators:
            slides = "sliding_attention" in (given.get("layer_types") or ())
            given.setdefault("use_sliding_window", slides and bool(given.get("sliding_window")))
        resolved = Qwen3Config(**given)
    except Exception as error:  # its validators raise several unrelated types
        raise UserError(f"The drafter's config.json is not valid: {first_line(error)}.") from None
    return {key: getattr(resolved, key) for key in BACKBONE_KEYS}


def _refuse_unsupported(sections: Sections, backbone: Mapping[str, Any]) -> None:
    harmless = _UNSUPPORTED | {
        "target_hidden_size": (backbone["hidden_size"],),
        "v_head_dim": (backbone["head_dim"],),
    }
    given = {**backbone["rope_parameters"], **sections.keys}
    refused = [key for key, values in harmless.items() if key in given and given[key] not in values]
    refused += _unknown(sections.nested, _OWN_KEYS)
    if sections.speculators:  # this layout says these two in other words
        known = (_OWN_KEYS - {"is_causal", "target_layer_ids"}) | _SPECULATORS_KEYS | _GENERAL_KEYS
        refused += _unknown(sections.top, known)
    if refused:
        raise unsupported(f"sets {', '.join(refused)}")


def _unknown(section: Mapping[str, Any], known: set[str]) -> list[str]:
    return [key for key, value in section.items() if key not in known and value is not None]


def _spread_layers(values: Mapping[str, Any]) -> list[int]:
    """The authors' default taps: evenly from layer 1 to the third from the end."""
    depth, count = values["num_target_layers"], values["num_hidden_layers"]
    if not isinstance(depth, int):
        raise UserError("The drafter's config has neither target_layer_ids nor num_target_layers.")
    if count == 1:
        return [depth // 2]
    return [round(1 + i * (depth - 4) / (count - 1)) for i in range(count)]
