"""The settings that a drafter's config leaves open, each with how it was settled.

A key whose absence only means that a feature is absent, such as a soft cap, is not among them.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from transformers import Qwen3Config

from dflash2.loading.config_keys import KNOWN_KEYS, METHOD_KEYS
from dflash2.loading.layouts import Sections, read_config, stated_drafts, unsupported
from dflash2.loading.model_files import MASK_EMBEDDING, read_json
from dflash2.model.config import DrafterConfig

_DEFAULTED_BY_TRANSFORMERS = (
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "head_dim",
    "num_attention_heads",
    "num_key_value_heads",
    "hidden_act",
    "rms_norm_eps",
    "max_position_embeddings",
)
Assumptions = Iterator[tuple[str, str]]  # each setting's name, and how it was settled


@dataclass(frozen=True)
class Checkpoint:
    """A drafter's own settings. `assumed` has those that its config does not settle."""

    config: DrafterConfig
    assumed: dict[str, str]

    def confirmed(self, overrides: Mapping[str, Any]) -> "Checkpoint":
        """A copy without the assumptions whose very value the user has now given."""
        given = {"rope_parameters" if key == "rope_theta" else key for key in overrides}
        before = self.config.model_dump()
        after = self.config.overridden(overrides).model_dump()
        confirmed = {key for key in given if before.get(key) == after.get(key)}
        assumed = {key: reason for key, reason in self.assumed.items() if key not in confirmed}
        return Checkpoint(self.config, assumed)


def read_checkpoint(folder: Path, may_be_quantized: bool = False) -> Checkpoint:
    """Read a drafter's settings from its folder, with what had to be assumed.

    `may_be_quantized` is for a caller that leaves the weights to another engine.
    """
    if (folder / MASK_EMBEDDING).exists():
        raise unsupported(f"ships {MASK_EMBEDDING}")
    raw = read_json(folder / "config.json")
    if may_be_quantized:
        raw.pop("quantization_config", None)
    config = read_config(raw)
    sections = Sections.of(raw)
    assumed = dict(_defaults(sections, config))
    assumed.update(_attention(sections, config))
    assumed.update(_rope_theta(sections, config))
    assumed.update(_set_aside(sections))
    return Checkpoint(config, assumed)


def _defaults(sections: Sections, config: DrafterConfig) -> Assumptions:
    """The settings that took a default because their key is absent."""
    keys = sections.keys
    speculators = config.layout == "speculators"
    owner = "the speculators library" if speculators else "the method's authors"
    for key in ("block_size", *METHOD_KEYS[config.method]):
        if key not in keys:
            yield key, f"the default of {owner}"
    for key in _DEFAULTED_BY_TRANSFORMERS:
        if key not in keys:
            yield key, "the default of Transformers for this kind of model"
    if not speculators and not keys.get("target_layer_ids"):
        yield "target_layer_ids", "spread evenly over the target, as the authors' code does"
    if config.method == "dspark" and "sample_from_anchor" not in keys:
        if not speculators:
            yield "sample_from_anchor", "DSpark's default, in vLLM too"
        elif stated_drafts(keys) == config.slots():
            yield "sample_from_anchor", "worked out from speculative_tokens and block_size"
        else:
            yield "sample_from_anchor", "the default of vLLM and llama.cpp for this layout"


def _attention(sections: Sections, config: DrafterConfig) -> Assumptions:
    """What was assumed about causality and the sliding window."""
    keys = sections.keys
    slides = "sliding_attention" in config.layer_types
    if config.layout == "authors" and "is_causal" not in keys:
        yield "is_causal", "as in the authors' code, only sliding layers are causal"
    if config.layout == "speculators" and slides and "sliding_window_non_causal" not in keys:
        yield "is_causal", "vLLM's default where sliding_window_non_causal is absent"
    window = keys.get("sliding_window")
    if "layer_types" not in keys and (slides or window):
        yield "layer_types", "derived by Transformers from use_sliding_window"
    if slides and window and config.sliding_window is None:
        yield "sliding_window", f"Transformers drops the {window} given without use_sliding_window"
    elif slides and not window:
        yield "sliding_window", "the default of Transformers, since no window is given"


def _rope_theta(sections: Sections, config: DrafterConfig) -> Assumptions:
    """What was assumed about RoPE's theta, which a config may give in three places or in none."""
    keys = sections.keys
    places = (keys, keys.get("rope_parameters") or {}, keys.get("rope_scaling") or {})
    thetas = {place["rope_theta"] for place in places if place.get("rope_theta")}
    unused = sorted(thetas - {config.rope_parameters.get("rope_theta")})
    if unused:
        yield "rope_parameters", f"Transformers sets aside the config's theta of {unused[0]:,.0f}"
    elif not thetas:
        yield "rope_parameters", "the default theta of Transformers"


def _set_aside(sections: Sections) -> Assumptions:
    """The values that are not used: those that a nested one overrules, and unknown keys."""
    for key, value in sections.nested.items():
        outer = sections.top.get(key)
        if value is not None and outer not in (None, value):
            yield key, f"the config also gives {outer} at its top level, which counts for less"
    known = KNOWN_KEYS | Qwen3Config().to_dict().keys()
    for key, value in sections.top.items():
        if key not in known and value is not None:
            yield key, "an unknown key, taken to change nothing"
