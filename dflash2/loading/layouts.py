"""The two published layouts of `config.json`: the authors' and that of speculators.

A drafter that is read wrongly still gives the right text, only slower. So a key that changes the
maths is either honoured here or refused by name.
"""

import copy
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from transformers import CONFIG_MAPPING, Qwen3Config

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line
from dflash2.loading.config_keys import (
    DRAFTING_KEYS,
    DSPARK_DEFAULTS,
    DSPARK_PREFIXED,
    GENERAL_KEYS,
    METHOD_KEYS,
    SCALE_KEYS,
    SPECULATORS_KEYS,
    SPECULATORS_SELECTOR,
    UNSUPPORTED,
)
from dflash2.model.config import (
    BACKBONE_KEYS,
    IMPLIED,
    SELECTOR_KEYS,
    DrafterConfig,
    Method,
    check_rope,
)

_METHODS: dict[str, Method] = {
    "DFlash2DraftModel": "dflash2",
    "DFlashDraftModel": "dflash",
    "DSparkDraftModel": "dspark",
    "Qwen3DSparkModel": "dspark",
}
_AUTHORS_BLOCK_SIZE = 16
_SPECULATORS_BLOCK_SIZE = 8
# The keys from which a config class of Transformers works out the backbone's settings.
_BACKBONE_INPUTS = (
    *BACKBONE_KEYS,
    "rope_theta",
    "rope_scaling",
    "use_sliding_window",
    "max_window_layers",
)


@dataclass(frozen=True)
class Sections:
    """The parts of a `config.json`."""

    top: Mapping[str, Any]
    backbone: Mapping[str, Any]  # the top level again, in the authors' layout
    nested: Mapping[str, Any]  # `dflash_config` and `dspark_config`

    @classmethod
    def of(cls, raw: Mapping[str, Any]) -> "Sections":
        """Split the contents of a `config.json` in either layout."""
        backbone = raw.get("transformer_layer_config") if "speculators_model_type" in raw else raw
        if not isinstance(backbone, Mapping):
            raise UserError("The drafter's config.json lacks transformer_layer_config.")
        nested = {**(raw.get("dspark_config") or {}), **(raw.get("dflash_config") or {})}
        return cls(raw, backbone, nested)

    @property
    def speculators(self) -> bool:
        """Whether the config is in the speculators layout."""
        return self.backbone is not self.top

    @property
    def keys(self) -> dict[str, Any]:
        """Every key that has a value. `nested` overrules `top`, which overrules `backbone`."""
        merged = {**self.backbone, **self.top, **self.nested}
        return {key: value for key, value in merged.items() if value is not None}

    @property
    def architecture(self) -> str:
        if self.speculators:
            return str(self.top["speculators_model_type"])
        return str((self.top.get("architectures") or ["unnamed"])[0])


def is_drafter(raw: Mapping[str, Any]) -> bool:
    """Whether a config is that of a drafter of any method, not of a language model."""
    if re.search("Draft|DFlash|DSpark|Domino|Eagle3|Assistant", str(raw.get("architectures"))):
        return True
    return "speculators_model_type" in raw or "dflash_config" in raw


def is_language_model(raw: Mapping[str, Any]) -> bool:
    """Whether a config is that of an ordinary model, which drafts with no help from the target."""
    names = str(raw.get("architectures"))
    ordinary = re.search("ForCausalLM|LMHeadModel|ForConditionalGeneration", names)
    reads_target = bool(re.search("eagle|mtp|medusa", names, re.I)) or "target_layer_ids" in raw
    return bool(ordinary) and not reads_target and not is_drafter(raw)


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
    method = _method(sections)
    _check_rope(sections)
    values = _backbone(sections)
    _refuse_unsupported(sections, values)

    keys = sections.keys
    values |= _block_settings(sections, method)
    values |= _scale_settings(keys)
    values |= _method_settings(sections, method)
    values |= {
        "method": method,
        # The first is SGLang's name, which overrules the second there.
        "is_neox_style": keys.get("rope_is_neox_style", keys.get("is_neox_style", True)),
        "use_gemma_norm": keys.get("use_gemma_norm", False),
        "num_target_layers": keys.get("num_target_layers"),
    }
    if keys.get("draft_vocab_size", values["vocab_size"]) != values["vocab_size"]:
        values["draft_vocab_size"] = keys["draft_vocab_size"]
    if sections.speculators:
        values |= _speculators_settings(keys, values["layer_types"])
    else:
        values["target_layer_ids"] = keys.get("target_layer_ids") or _spread_layers(values)
        values["is_causal"] = keys.get("is_causal")
    return DrafterConfig.checked(values)


def _block_settings(sections: Sections, method: Method) -> dict[str, Any]:
    """The block's size, its mask token, and whether the anchor's row drafts."""
    keys = sections.keys
    if sections.speculators:
        block_size = keys.get("block_size", _SPECULATORS_BLOCK_SIZE)
        # In this layout the engines take an absent sample_from_anchor as false.
        anchor_drafts = method == "dspark" and stated_drafts(keys) == block_size
    else:
        block_size = keys.get("block_size", _AUTHORS_BLOCK_SIZE)
        anchor_drafts = method == "dspark"
    return {
        "block_size": block_size,
        "mask_token_id": keys.get("mask_token_id"),
        "sample_from_anchor": keys.get("sample_from_anchor", anchor_drafts),
    }


def _scale_settings(keys: Mapping[str, Any]) -> dict[str, Any]:
    """The scales that the config gives. A soft cap of zero or less means that there is none."""
    scales = {key: keys[key] for key in SCALE_KEYS if key in keys}
    if "final_logit_softcapping" in scales and scales["final_logit_softcapping"] <= 0:
        del scales["final_logit_softcapping"]
    return scales


def _method_settings(sections: Sections, method: Method) -> dict[str, Any]:
    """The settings of the parts that only this method has."""
    if method == "dspark":
        defaults = DSPARK_DEFAULTS
    elif method == "dflash2" and sections.speculators:
        defaults = SPECULATORS_SELECTOR
    elif method == "dflash2":  # the authors' layout has no defaults, and a 0 is refused
        defaults = dict.fromkeys(SELECTOR_KEYS, 0)
    else:
        defaults = {}
    keys = sections.keys
    return {key: keys.get(key, default) for key, default in defaults.items()}


def _speculators_settings(keys: Mapping[str, Any], layer_types: Sequence[str]) -> dict[str, Any]:
    """The taps and causality, which the speculators layout says in other words."""
    if "aux_hidden_state_layer_ids" not in keys:
        raise UserError("The drafter's config.json lacks aux_hidden_state_layer_ids.")
    # It counts the embedding as layer 0.
    taps = [layer - 1 for layer in keys["aux_hidden_state_layer_ids"]]
    slides = "sliding_attention" in layer_types
    non_causal = keys.get("sliding_window_non_causal", slides)
    return {
        "layout": "speculators",
        "target_layer_ids": taps,
        "is_causal": False if non_causal else None,
    }


def write_config(config: DrafterConfig) -> dict[str, Any]:
    """The contents of `config.json`, in the layout that the settings came from."""
    architecture = next(name for name, method in _METHODS.items() if method == config.method)
    top = {
        "architectures": [architecture],
        "tie_word_embeddings": False,
        "draft_vocab_size": config.draft_vocab_size or config.vocab_size,
    }
    if config.layout == "speculators":
        return top | _speculators_layout(config)
    return top | _authors_layout(config)


def _speculators_layout(config: DrafterConfig) -> dict[str, Any]:
    proposal = {"proposal_type": "greedy", "speculative_tokens": config.slots()}
    return {
        **_drafting_section(config),
        "speculators_model_type": config.method,
        "speculators_config": {
            "algorithm": config.method,
            "default_proposal_method": "greedy",
            "proposal_methods": [proposal],
            "verifier": {"architectures": [], "name_or_path": None},
        },
        "transformer_layer_config": _backbone_section(config),
        "aux_hidden_state_layer_ids": [layer + 1 for layer in config.target_layer_ids],
        "sliding_window_non_causal": config.is_causal is False,
    }


def _authors_layout(config: DrafterConfig) -> dict[str, Any]:
    top: dict[str, Any] = {}
    nested = _drafting_section(config)
    nested["target_layer_ids"] = list(config.target_layer_ids)
    if config.method == "dspark":  # published DSpark configs repeat their keys at the top level
        nested["markov_head_type"] = "vanilla"
        top |= nested
        del nested["sample_from_anchor"]  # vLLM refuses it inside dflash_config
    if config.is_causal is not None:
        top["is_causal"] = config.is_causal
    if config.num_target_layers is not None:
        top["num_target_layers"] = config.num_target_layers
    return {**top, **_backbone_section(config), "dflash_config": nested}


def _backbone_section(config: DrafterConfig) -> dict[str, Any]:
    """The backbone's keys, as both layouts write them."""
    values = config.model_dump(mode="json")
    section = {key: values[key] for key in BACKBONE_KEYS}
    section["model_type"] = "qwen3"
    section["use_sliding_window"] = config.sliding_window is not None
    return section | {key: values[key] for key in IMPLIED if key in values}


def _drafting_section(config: DrafterConfig) -> dict[str, Any]:
    """The keys of the block, the method and the scales, as both layouts write them."""
    values = config.model_dump(mode="json")
    keys = ("block_size", "mask_token_id", *METHOD_KEYS[config.method])
    section = {key: values[key] for key in keys}
    for key in SCALE_KEYS:
        if values[key] != DrafterConfig.model_fields[key].default:
            section[key] = values[key]
    if config.method == "dspark" or config.sample_from_anchor:
        section["sample_from_anchor"] = config.sample_from_anchor
    return section


def unsupported(what: str) -> UserError:
    """The error for a drafter that the transformers engine would run wrongly."""
    return UserError(
        Advice(
            f"The drafter {what}, which the transformers engine does not implement, so it "
            "would draft wrongly. If vLLM runs this drafter, trace it with ",
            Use("engine", "vllm"),
            ".",
        )
    )


def _method(sections: Sections) -> Method:
    """The method that a config names. Any other architecture is refused."""
    name = sections.architecture
    if sections.speculators:
        for method in _METHODS.values():
            if method == name:
                return method
    elif sections.keys.get("projector_type") == "dspark":
        return "dspark"
    elif name in _METHODS:
        return _METHODS[name]
    if is_drafter(sections.top):
        raise unsupported(f"has the architecture {name}")
    raise UserError(
        f"The drafter's architecture is {name}, not DFlash2, DFlash or DSpark. "
        "Check that the target and the drafter are not swapped."
    )


def _check_rope(sections: Sections) -> None:
    """Refuse a theta or a factor that is no number, in any of the places where it may stand."""
    keys = sections.keys
    try:
        check_rope({"rope_theta": keys.get("rope_theta")})
        check_rope(keys.get("rope_parameters") or {})
        check_rope(keys.get("rope_scaling") or {})
    except UserError as error:
        raise UserError("The drafter's config.json is not valid: " + error.message) from None


def _backbone(sections: Sections) -> dict[str, Any]:
    """The backbone's settings: its defaults, RoPE and window as they were in training.

    The config's class decides those: `Qwen3Config` for the authors, and the class of `model_type`
    for speculators.
    """
    raw = sections.backbone
    model_type = raw.get("model_type", "qwen3")
    given = {key: copy.deepcopy(raw[key]) for key in _BACKBONE_INPUTS if key in raw}
    try:
        if sections.speculators and model_type != "qwen3":
            given = _as_read_by(model_type, given)
        if sections.speculators:
            slides = "sliding_attention" in (given.get("layer_types") or ())
            given.setdefault("use_sliding_window", slides and bool(given.get("sliding_window")))
        resolved = Qwen3Config(**given)
    except Exception as error:  # its validators raise several unrelated types
        raise UserError(f"The drafter's config.json is not valid: {first_line(error)}.") from None
    return {key: getattr(resolved, key) for key in BACKBONE_KEYS}


def _as_read_by(model_type: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The backbone's settings that the config class of `model_type` makes of the given keys."""
    config = CONFIG_MAPPING[model_type](**given)
    settings = {key: getattr(config, key, None) for key in BACKBONE_KEYS}
    return {key: value for key, value in settings.items() if value is not None}


def _refuse_unsupported(sections: Sections, backbone: Mapping[str, Any]) -> None:
    """Refuse, by name, each key that could change the maths and is not implemented."""
    harmless = UNSUPPORTED | {
        "target_hidden_size": (backbone["hidden_size"],),
        "v_head_dim": (backbone["head_dim"],),
        "rope_dim": (backbone["head_dim"],),
    }
    given = {**backbone["rope_parameters"], **sections.keys}
    for prefixed, plain in DSPARK_PREFIXED.items():
        harmless[prefixed] = (given.get(plain),)
    refused = [key for key, values in harmless.items() if key in given and given[key] not in values]
    refused += _unknown(sections.nested, DRAFTING_KEYS)
    if sections.speculators:
        said_otherwise = {"is_causal", "target_layer_ids"}
        known = (DRAFTING_KEYS - said_otherwise) | SPECULATORS_KEYS | GENERAL_KEYS
        refused += _unknown(sections.top, known)
    if refused:
        raise unsupported(f"sets {', '.join(refused)}")


def _unknown(section: Mapping[str, Any], known: set[str]) -> list[str]:
    return [key for key, value in section.items() if key not in known and value is not None]


def _spread_layers(values: Mapping[str, Any]) -> list[int]:
    """The authors' default taps: evenly from layer 1 to the third from the end."""
    depth = values["num_target_layers"]
    count = values["num_hidden_layers"]
    if not isinstance(depth, int):
        raise UserError("The drafter's config has neither target_layer_ids nor num_target_layers.")
    if count == 1:
        return [depth // 2]
    return [round(1 + i * (depth - 4) / (count - 1)) for i in range(count)]
