"""A drafter's resolved settings: everything that changes its maths, whatever the file's layout."""

import json
import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import (
    BaseModel,
    ConfigDict,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_serializer,
    model_validator,
)

from dflash2.advice import Advice, Use
from dflash2.english import quoted
from dflash2.errors import UserError, blaming, explain

Method = Literal["dflash2", "dflash", "dspark"]
SELECTOR_KEYS = ("conv_kernel_size", "conv_group_size", "selector_rank", "selector_top_k")
_ROPE_PARTS = ("rope_theta", "rope_scaling")
# Settings that are written down only where they differ from these values. Older traces lack them,
# and the settings of the same drafter must still equal theirs.
IMPLIED = {"is_neox_style": True, "use_gemma_norm": False}


def slot_count(block_size: int, anchor_drafts: bool = False) -> int:
    """The drafts in a block. The anchor's row gives one only if `anchor_drafts` is set."""
    slots = block_size if anchor_drafts else block_size - 1
    if slots < 1:
        raise UserError(
            Advice(
                f"A block size of {block_size} leaves no slot to draft, since a block counts the "
                "token before its drafts. Raise ",
                Use("block_size"),
                ", or for plain decoding use ",
                Use("drafter", "none"),
                ".",
            )
        )
    return slots


def check_rope(parameters: Mapping[str, Any]) -> None:
    """Refuse RoPE parameters whose theta or factor is given, and is no positive number."""
    for key in ("rope_theta", "factor"):
        if parameters.get(key) is not None:
            _check_positive(key, parameters[key])


def _check_positive(key: str, value: Any) -> None:
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 < value < math.inf:
        return
    shown = (
        f"the text {quoted(value)}" if isinstance(value, str) else json.dumps(value, default=str)
    )
    raise UserError(f"{key} must be a positive number, not {shown}.")


class DrafterConfig(BaseModel):
    """A drafter's settings, under the names of the authors' `config.json`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Method
    layout: Literal["authors", "speculators"] = "authors"

    vocab_size: PositiveInt
    draft_vocab_size: PositiveInt | None = None  # set only when smaller than vocab_size
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    head_dim: PositiveInt
    hidden_act: str = "silu"
    attention_bias: bool = False
    rms_norm_eps: PositiveFloat = 1e-6
    use_gemma_norm: bool = False  # every RMS norm scales by 1 + its weight
    max_position_embeddings: PositiveInt = 32768
    rope_parameters: dict[str, Any]
    is_neox_style: bool = True  # RoPE pairs channel i with i + half; if false, with its neighbour
    layer_types: tuple[Literal["full_attention", "sliding_attention"], ...]
    sliding_window: PositiveInt | None = None
    is_causal: bool | None = None  # None: sliding layers are causal and full layers are not

    target_layer_ids: tuple[int, ...]  # decoder layer i; -1 is the embedding
    num_target_layers: PositiveInt | None = None
    block_size: PositiveInt
    mask_token_id: NonNegativeInt
    sample_from_anchor: bool = False
    input_embedding_scale: float = 1.0
    output_multiplier: float = 1.0
    final_logit_softcapping: PositiveFloat | None = None

    conv_kernel_size: NonNegativeInt = 0
    conv_group_size: NonNegativeInt = 0
    selector_rank: NonNegativeInt = 0
    selector_top_k: NonNegativeInt = 0

    markov_rank: NonNegativeInt = 0
    enable_confidence_head: bool = False
    confidence_head_with_markov: bool = True

    @model_validator(mode="after")
    def _check(self) -> "DrafterConfig":
        if len(self.layer_types) != self.num_hidden_layers:
            raise ValueError("layer_types needs one entry for each of num_hidden_layers")
        if self.num_attention_heads % self.num_key_value_heads:
            raise ValueError("num_attention_heads must be a multiple of num_key_value_heads")
        if not self.target_layer_ids or min(self.target_layer_ids) < -1:
            raise ValueError("target_layer_ids must list decoder layers, counted from 0")
        if self.mask_token_id >= self.vocab_size:
            raise ValueError("mask_token_id lies outside the vocabulary")
        check_rope(self.rope_parameters)
        if self.method == "dflash2":
            absent = [key for key in SELECTOR_KEYS if not getattr(self, key)]
            if absent:
                raise ValueError(f"DFlash2 needs {', '.join(absent)}")
            if self.hidden_size % self.conv_group_size:
                raise ValueError("conv_group_size must divide hidden_size")
            if self.selector_top_k > self.vocab_size:
                raise ValueError("selector_top_k is larger than the vocabulary")
            if self.draft_vocab_size:
                raise ValueError("DFlash2 cannot have a reduced draft_vocab_size")
        return self

    @model_serializer(mode="wrap")
    def _without_implied(self, serialize: Any) -> dict[str, Any]:
        """Leave out the settings that have their `IMPLIED` values."""
        values = serialize(self)
        for key, implied in IMPLIED.items():
            if values.get(key) == implied:
                del values[key]
        return values

    @classmethod
    def checked(cls, values: Mapping[str, Any]) -> "DrafterConfig":
        """Build from untrusted values, with a readable error."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(f"The drafter's settings are not valid: {explain(error)}.") from None

    @blaming("overrides")
    def overridden(self, overrides: Mapping[str, Any]) -> "DrafterConfig":
        """A copy with some settings replaced.

        Two names reach into `rope_parameters`: `rope_theta` sets its theta, and a `rope_scaling`
        of None leaves nothing else in it.
        """
        values = self.model_dump() | dict(overrides)
        rope_overrides = {key: values.pop(key) for key in _ROPE_PARTS if key in values}
        unknown = sorted(set(values) - set(type(self).model_fields))
        if unknown:
            raise UserError(
                f"The drafter has no setting {quoted(unknown[0])}. "
                f"Choose from: {', '.join([*_ROPE_PARTS, *type(self).model_fields])}."
            )
        config = self.checked(values)
        rope = _overridden_rope(config.rope_parameters, rope_overrides)
        return config.model_copy(update={"rope_parameters": rope})

    def slots(self, block_size: int | None = None) -> int:
        """The drafts in a step. The block counts the anchor, whose row may or may not predict."""
        size = self.block_size if block_size is None else block_size
        return slot_count(size, self.sample_from_anchor)

    def window(self, layer: int) -> int | None:
        """A layer's sliding window, or None if it sees the whole context."""
        return self.sliding_window if self.layer_types[layer] == "sliding_attention" else None

    def causal(self, layer: int) -> bool:
        """Whether a block's rows, in this layer, cannot see the rows after them."""
        sliding = self.layer_types[layer] == "sliding_attention"
        return sliding if self.is_causal is None else self.is_causal


def _overridden_rope(parameters: dict[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    if "rope_scaling" in overrides:
        if overrides["rope_scaling"] is not None:
            raise UserError("rope_scaling can only be null. To scale RoPE, set rope_parameters.")
        parameters = {"rope_type": "default", "rope_theta": parameters.get("rope_theta")}
    if "rope_theta" in overrides:
        theta = overrides["rope_theta"]
        _check_positive("rope_theta", theta)
        parameters = parameters | {"rope_theta": theta}
    return parameters


# The settings that `Qwen3Config` has too.
BACKBONE_KEYS = [
    "vocab_size",
    "hidden_size",
    "intermediate_size",
    "num_hidden_layers",
    "num_attention_heads",
    "num_key_value_heads",
    "head_dim",
    "hidden_act",
    "attention_bias",
    "rms_norm_eps",
    "max_position_embeddings",
    "rope_parameters",
    "layer_types",
    "sliding_window",
]
