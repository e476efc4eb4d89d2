"""How Transformers will treat a quantised target on this machine, known from its config alone."""

import copy
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from transformers.integrations import finegrained_fp8
from transformers.quantizers import AutoHfQuantizer, AutoQuantizationConfig
from transformers.quantizers.auto import get_hf_quantizer
from transformers.utils import is_bitsandbytes_available

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line
from dflash2.loading import bitsandbytes_settings
from dflash2.loading.bitsandbytes_settings import PRESETS, QUANTIZE_OF_FORMAT, format_of, method_of
from dflash2.options import must_be

# These multiply with kernels from the hub. Most can be expanded to 16 bits while loading instead.
_NEED_HUB_KERNELS = {"fp8", "mxfp8", "mxfp4", "metal", "nvfp4", "eetq"}
# Files beside config.json that show a quantisation, each with its method.
_SIDE_FILES = {"hf_quant_config.json": "modelopt", "quantize_config.json": "gptq"}
_INSTEAD = Advice("Choose another checkpoint, or use ", Use("engine", "vllm"), ".")
_INSTALL = 'Install it with `pip install ".[quantize]"` in the checkout.'
# These warn that a kernel was not fetched, and that 8-bit products round their input to float16.
_NEEDLESS_WARNINGS = ("bitsandbytes.backends.cpu.ops", "bitsandbytes.autograd._functions")


@dataclass(frozen=True)
class Quantization:
    """How a loaded target's weights are quantised."""

    method: str
    format: str | None  # nf4, fp4 or int8 with bitsandbytes; otherwise None


def stored_quantization(config: Any) -> dict[str, Any]:
    """The checkpoint's own `quantization_config`; empty if it has none."""
    for section in (config, config.get_text_config(decoder=True)):
        if getattr(section, "quantization_config", None):
            return section.quantization_config
    return {}


def in_force(config: Any, request: Any) -> Quantization | None:
    """The quantisation of a target that is loaded with this result of `requested`."""
    settings = stored_quantization(config)
    if not settings and request is not None:
        settings = request.to_dict()
    method = method_of(settings)
    return Quantization(method, format_of(settings)) if method else None


def preset(quantize: str, dtype: torch.dtype, config: Any, given: Any) -> Any:
    """The user's `quantization_config`, or the one that `quantize` stands for.

    A checkpoint or a `given` config that has those bits already is taken as it is.
    """
    if quantize == "none":
        return given
    if quantize not in PRESETS:
        raise must_be("quantize", "none, 4bit or 8bit", quantize)
    already = in_force(config, _as_object(given))
    if already is None:
        return PRESETS[quantize] | {"bnb_4bit_compute_dtype": dtype}
    if QUANTIZE_OF_FORMAT.get(already.format or "") == quantize:
        return given
    source = "checkpoint" if stored_quantization(config) else "quantization_config argument"
    raise UserError(
        Advice(
            f"The target's {source} has it quantised already, in "
            f"{already.format or already.method}, so it cannot be made {quantize}. Use ",
            Use("quantize", "none"),
            " to load it that way.",
        )
    )


def _as_object(settings: Any) -> Any:
    """A `quantization_config` as Transformers' own object. It may be given as a dict."""
    return AutoQuantizationConfig.from_dict(settings) if isinstance(settings, dict) else settings


def requested(folder: Path, config: Any, given: Any, hub_kernels: bool) -> Any:
    """The `quantization_config` for `from_pretrained`, where the user's own is `given`.

    Refuses a quantisation that Transformers would ignore.
    """
    stored = stored_quantization(config)
    if not stored:
        _refuse_undeclared(folder)
    elif not AutoHfQuantizer.supports_quant_method(stored):
        raise UserError(
            f"The target is quantised with {stored['quant_method']}, which Transformers does not "
            f"implement: it would drop the scales and give wrong text. " + _INSTEAD
        )
    given = _as_object(given)
    if stored and given and not hasattr(given, "get_loading_attributes"):
        raise UserError(
            "The target is quantised already, so Transformers would ignore the "
            "quantization_config argument. Drop it."
        )
    method = method_of(given.to_dict() if given else stored)
    if hub_kernels or method not in _NEED_HUB_KERNELS:
        return given
    expanded = copy.copy(given) if given else AutoQuantizationConfig.from_dict(stored)
    if not stored or not hasattr(expanded, "dequantize"):
        raise UserError(
            Advice(
                f"Transformers runs {method} with a kernel from the hub. "
                "If you trust that code, allow it with ",
                Use("hub_kernels", True),
                ".",
            )
        )
    expanded.dequantize = True
    return expanded


def _refuse_undeclared(folder: Path) -> None:
    """Refuse a quantisation that only a file beside config.json shows."""
    for name, method in _SIDE_FILES.items():
        if (folder / name).exists():
            raise UserError(
                f"The target is quantised with {method} ({name}), but its config.json does "
                f"not say so, and Transformers would drop its scales. " + _INSTEAD
            )


def quantizer_for(config: Any, request: Any, device_map: Any) -> Any:
    """Transformers' quantizer, if the weights stay small in memory. It checks for its packages."""
    quantization = in_force(config, request)
    if quantization and quantization.method == bitsandbytes_settings.METHOD:
        _require_bitsandbytes()
    try:
        quantizer = get_hf_quantizer(config, copy.deepcopy(request), device_map, True, {})[0]
    except ImportError as error:
        raise UserError(
            f"The target's quantisation needs a package that is missing: {first_line(error)}."
        ) from error
    if quantizer is None or getattr(quantizer.quantization_config, "dequantize", False):
        return None
    # compressed-tensors expands its weights in the first pass, unless it has a kernel for them.
    return quantizer if getattr(quantizer, "use_fp8_kernel", True) else None


def missing_package_note() -> str:
    """A sentence to add to advice that names `quantize`, if its package is not installed."""
    if is_bitsandbytes_available():
        return ""
    return f" Quantising needs the package bitsandbytes. {_INSTALL}"


def _require_bitsandbytes() -> None:
    if not is_bitsandbytes_available():
        raise UserError(
            "The target's quantisation needs a package that is missing: bitsandbytes. " + _INSTALL
        )
    for name in _NEEDLESS_WARNINGS:
        logging.getLogger(name).setLevel(logging.ERROR)


def keep_precision(model: Any) -> None:
    """Make 4-bit layers multiply in the model's own precision, on every CPU.

    Where the CPU has AVX-512 with bfloat16, bitsandbytes would use bfloat16 whatever was asked
    for, and would fail on a layer whose width is not a multiple of 32.
    """
    for module in model.modules():
        if hasattr(module, "support_avx512bf16_for_cpu"):
            module.support_avx512bf16_for_cpu = False


def fetch_kernel(quantizer: Any) -> None:
    """Fetch FP8's kernel now. Transformers would wait for the first pass, after all the weights."""
    if quantizer and method_of(quantizer.quantization_config.to_dict()) in ("fp8", "mxfp8"):
        finegrained_fp8.load_finegrained_fp8_kernel()
