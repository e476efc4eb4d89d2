"""The settings of bitsandbytes, under Transformers' names. Reading them needs no torch."""

from collections.abc import Mapping
from typing import Any

METHOD = "bitsandbytes"
# What `quantize` asks for. NF4 with its scales in 8 bits is the smallest form: 4.13 bits a weight.
PRESETS: dict[str, dict[str, Any]] = {
    "4bit": {
        "quant_method": METHOD,
        "load_in_4bit": True,
        "bnb_4bit_quant_type": "nf4",
        "bnb_4bit_use_double_quant": True,
    },
    "8bit": {"quant_method": METHOD, "load_in_8bit": True},
}
# By the number format of the weights, the value of `quantize` that has as many bits.
QUANTIZE_OF_FORMAT = {"nf4": "4bit", "fp4": "4bit", "int8": "8bit"}
_BLOCK = 64  # 4-bit weights that share a scale
_KEY_BEGINNINGS = ("quant_method", "load_in_", "bnb_4bit_", "llm_int8_")


def format_of(settings: Mapping[str, Any]) -> str | None:
    """The number format that a `quantization_config` asks of bitsandbytes, if it is for that."""
    if settings.get("load_in_8bit"):
        return "int8"
    if settings.get("load_in_4bit"):
        return "nf4" if settings.get("bnb_4bit_quant_type") == "nf4" else "fp4"
    return None


def bytes_a_weight(settings: Mapping[str, Any]) -> float:
    """The bytes of a quantised weight with its share of the scales."""
    if format_of(settings) == "int8":
        return 1  # one scale a row adds under a thousandth at any real width
    if settings.get("bnb_4bit_use_double_quant"):
        return 0.5 + (1 + 4 / 256) / _BLOCK  # the scales are in 8 bits, with scales of their own
    return 0.5 + 4 / _BLOCK


def method_of(settings: Mapping[str, Any]) -> str | None:
    """The method of a `quantization_config`. Those of bitsandbytes may leave its name out."""
    if format_of(settings):
        return METHOD
    method = settings.get("quant_method")
    return None if method is None else str(getattr(method, "value", method))  # it may be an enum


def settings_among(engine_args: Mapping[str, Any]) -> dict[str, Any] | None:
    """The settings for bitsandbytes among some engine arguments, and nothing else of theirs."""
    settings = engine_args.get("quantization_config")
    if not isinstance(settings, Mapping) or format_of(settings) is None:
        return None
    return {key: value for key, value in settings.items() if key.startswith(_KEY_BEGINNINGS)}


def with_plain_settings(engine_args: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments with any `BitsAndBytesConfig` as a dict, which a trace can hold."""
    config: Any = engine_args.get("quantization_config")
    if not hasattr(config, "load_in_4bit"):
        return dict(engine_args)
    settings = config.to_diff_dict() | {"quant_method": METHOD}
    return {**engine_args, "quantization_config": settings_among({"quantization_config": settings})}
