"""How Transformers will treat a quantised target on this machine, known from its config alone."""

import copy
from pathlib import Path
from typing import Any

from transformers.integrations import finegrained_fp8
from transformers.quantizers import AutoHfQuantizer, AutoQuantizationConfig
from transformers.quantizers.auto import get_hf_quantizer

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line

# These multiply with kernels from the hub. Most can be expanded to 16 bits while loading instead.
_NEED_HUB_KERNELS = {"fp8", "mxfp8", "mxfp4", "metal", "nvfp4", "eetq"}
# Files beside config.json that show a quantisation, each with its method.
_SIDE_FILES = {"hf_quant_config.json": "modelopt", "quantize_config.json": "gptq"}
_INSTEAD = Advice("Choose another checkpoint, or use ", Use("engine", "vllm"), ".")


def stored_quantization(config: Any) -> dict[str, Any]:
    """The checkpoint's own `quantization_config`; empty if it has none."""
    for section in (config, config.get_text_config(decoder=True)):
        if getattr(section, "quantization_config", None):
            return section.quantization_config
    return {}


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
    if isinstance(given, dict):
        given = AutoQuantizationConfig.from_dict(given)
    if stored and given and not hasattr(given, "get_loading_attributes"):
        raise UserError(
            "The target is quantised already, so Transformers would ignore the "
            "quantization_config argument. Drop it."
        )
    method = _method_name(given.quant_method if given else stored.get("quant_method"))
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


def fetch_kernel(quantizer: Any) -> None:
    """Fetch FP8's kernel now. Transformers would wait for the first pass, after all the weights."""
    if quantizer and _method_name(quantizer.quantization_config.quant_method) in ("fp8", "mxfp8"):
        finegrained_fp8.load_finegrained_fp8_kernel()


def _method_name(method: Any) -> str:
    """The name of a quantisation method, which Transformers holds as an enum or as text."""
    return str(getattr(method, "value", method))
