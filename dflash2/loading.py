"""Loading a target and its tokenizer. Remote code and pickles load only when asked for."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from dflash2 import hub
from dflash2.devices import pick_device, pick_dtype
from dflash2.errors import UserError, first_line
from dflash2.model_files import read_json
from dflash2.target import Target


def target_files(trust_remote_code: bool) -> list[str]:
    """The patterns of the files to download, weights aside."""
    return [*hub.SMALL_FILES, *["*.py"] * trust_remote_code]


def load_target_config(folder: Path, trust_remote_code: bool = False) -> Any:
    raw = read_json(folder / "config.json")
    architecture = str(raw.get("architectures"))
    if "speculators_model_type" in raw or "DFlash" in architecture or "DSpark" in architecture:
        raise UserError("The target is a drafter. Check that the two are not swapped.")
    known = raw.get("model_type") in transformers.CONFIG_MAPPING
    if "auto_map" in raw and not known and not trust_remote_code:
        raise UserError(
            "The target needs Python code from its own repository. "
            "If you trust it, start the program with --trust-remote-code."
        )
    with _explained("config"):
        return AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)


def load_tokenizer(folder: Path, trust_remote_code: bool = False) -> Any:
    if not any(
        any(folder.glob(name)) for name in ("tokenizer*", "vocab*", "*.model", "*.tiktoken")
    ):
        raise UserError(f"The target in {folder} has no tokenizer files. Save them beside it.")
    with _explained("tokenizer"):
        return transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=trust_remote_code
        )


def model_class(config: Any) -> Any:
    """The causal class where there is one: it leaves a wrapper's vision tower on disk."""
    remote = "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or {})
    if remote or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForCausalLM
    wrapped = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if wrapped and not config.is_encoder_decoder:
        return AutoModelForImageTextToText
    raise UserError(f"The target is a {config.model_type} model, not a causal language model.")


def load_target(
    name: str | Path,
    revision: str | None = None,
    device: str | torch.device = "auto",
    dtype: str | torch.dtype = "auto",
    trust_remote_code: bool = False,
    allow_pickle: bool = False,
    **arguments: Any,
) -> Target:
    """Load from a folder or the hub. `arguments` go to `from_pretrained`, such as `device_map`."""
    place = pick_device(device)
    folder = hub.locate(str(name), revision, target_files(trust_remote_code))
    config = load_target_config(folder, trust_remote_code)
    hub.locate_weights(str(name), folder, allow_pickle)
    with _explained("weights"):
        if isinstance(quantization := arguments.get("quantization_config"), dict):
            from transformers.quantizers import AutoQuantizationConfig

            arguments["quantization_config"] = AutoQuantizationConfig.from_dict(quantization)
        model, report = model_class(config).from_pretrained(
            folder,
            dtype=pick_dtype(dtype, place),
            trust_remote_code=trust_remote_code,
            use_safetensors=None if allow_pickle else True,
            output_loading_info=True,
            **{"device_map": {"": place}} | arguments,
        )
    if missing := sorted(report["missing_keys"]):
        raise UserError(
            f"The target's files lack {len(missing)} of its tensors, such as {missing[0]}. "
            "Fetch it again."
        )
    return Target(model.eval().requires_grad_(False))


@contextmanager
def _explained(part: str) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Transformers raises many unrelated types for a bad file
        raise UserError(f"The target's {part} cannot be loaded: {first_line(error)}.") from error
