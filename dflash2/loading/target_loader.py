"""Loading a target and its tokenizer. Remote code and pickles load only when asked for."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from accelerate.hooks import AlignDevicesHook, add_hook_to_module
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.integrations.hub_kernels import is_kernel

from dflash2.advice import Advice, Use
from dflash2.errors import BadOption, UserError, first_line, listed
from dflash2.loading import hub, quantization
from dflash2.loading.footprints import Footprint, footprint
from dflash2.loading.layouts import is_drafter
from dflash2.loading.model_files import read_json
from dflash2.model.devices import pick_device, pick_dtype
from dflash2.model.hub_kernels import allowed, install
from dflash2.model.target import Target

_TOKENIZER_FILES = ("tokenizer*", "vocab*", "*.model", "*.tiktoken")
# The arguments of `from_pretrained` that `from_config` takes too.
_BUILD_ARGUMENTS = ("dtype", "trust_remote_code", "attn_implementation", "experts_implementation")
# Tensors that no pass over text reads: other modalities, MTP heads, and old saved attention masks.
_IDLE_TENSORS = (
    r"(^|\.)(vis(ual|ion)|audio|multi_modal|embed_vision|embed_audio|mtp)[a-z_]*\."
    r"|\.(attn|attention)\.(masked_)?bias$"
)


def target_files(trust_remote_code: bool) -> list[str]:
    """The patterns of the files to download, weights aside."""
    patterns = list(hub.SMALL_FILES)
    if trust_remote_code:
        patterns.append("*.py")
    return patterns


def refuse_drafter_as_target(raw: Mapping[str, Any]) -> None:
    if is_drafter(raw):
        raise BadOption("target", "The target is a drafter. Check that the two are not swapped.")


def load_target_config(folder: Path, trust_remote_code: bool = False) -> Any:
    """A target's config. A drafter's is refused, and so is one that needs untrusted code."""
    raw = read_json(folder / "config.json")
    refuse_drafter_as_target(raw)
    known = raw.get("model_type") in transformers.CONFIG_MAPPING
    if "auto_map" in raw and not known and not trust_remote_code:
        raise UserError(
            Advice(
                "The target needs Python code from its own repository. "
                "If you trust it, allow it with ",
                Use("trust_remote_code", True),
                ".",
            )
        )
    with _explained("config"):
        return AutoConfig.from_pretrained(folder, trust_remote_code=trust_remote_code)


def load_tokenizer(folder: Path, trust_remote_code: bool = False) -> Any:
    if not any(any(folder.glob(pattern)) for pattern in _TOKENIZER_FILES):
        raise UserError(f"The target in {folder} has no tokenizer files. Save them beside it.")
    with _explained("tokenizer"):
        return transformers.AutoTokenizer.from_pretrained(
            folder, trust_remote_code=trust_remote_code
        )


def model_class(config: Any) -> Any:
    """The auto class that loads this config.

    The causal class comes first, since it leaves a wrapper's vision tower on disk.
    """
    remote = "AutoModelForCausalLM" in (getattr(config, "auto_map", None) or {})
    if remote or type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForCausalLM
    wrapped = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    if wrapped and not config.is_encoder_decoder:
        return AutoModelForImageTextToText
    raise UserError(f"The target is a {config.model_type} model, not a causal language model.")


class TargetLoader:
    """Loads a target in two stages.

    Making the loader needs no weights, and refuses all that a config can show to be wrong. `load`
    then reads the weights.

    `arguments` go to `from_pretrained`, except `ignore_tensors`: a regular expression for tensors
    of the files that may go unused.
    """

    def __init__(
        self,
        folder: Path,
        device: torch.device,
        dtype: torch.dtype,
        trust_remote_code: bool = False,
        allow_pickle: bool = False,
        hub_kernels: bool = False,
        arguments: Mapping[str, Any] | None = None,
        quantize: str = "none",
    ) -> None:
        self.folder = folder
        self.device = device
        self.dtype = dtype
        self.config = load_target_config(folder, trust_remote_code)
        self._arguments = {
            "device_map": {"": device},
            **(arguments or {}),
            "dtype": dtype,
            "trust_remote_code": trust_remote_code,
            "use_safetensors": None if allow_pickle else True,
        }
        self._installs_kernels = bool(self._arguments.pop("use_kernels", False)) or hub_kernels
        # To name a kernel in an argument is to ask for it.
        attention = str(self._arguments.get("attn_implementation"))
        self._allows_kernels = self._installs_kernels or is_kernel(attention)
        with _explained("config"), allowed(self._allows_kernels):
            ignored = self._arguments.pop("ignore_tensors", "^$")
            self._idle = re.compile(ignored + "|" + _IDLE_TENSORS)
            given = self._arguments.pop("quantization_config", None)
            given = quantization.preset(quantize, dtype, self.config, given)
            request = quantization.requested(folder, self.config, given, self._installs_kernels)
            if request is not None:  # None would erase the checkpoint's own
                self._arguments["quantization_config"] = request
            self.quantization = quantization.in_force(self.config, request)
            self.footprint = self._rehearse()

    def load(self, embedding_on_cpu: bool = False, **placement: Any) -> Target:
        """Read the weights. `placement` overrules `device_map` and `max_memory` in `arguments`."""
        user_chose_kernels = self._installs_kernels and "kernel_config" in self._arguments
        with _explained("weights"), allowed(self._allows_kernels):
            model, report = model_class(self.config).from_pretrained(
                self.folder,
                use_kernels=user_chose_kernels,
                output_loading_info=True,
                **self._arguments | placement,
            )
            self._check_tensors(report)
            quantization.keep_precision(model)
            if self._installs_kernels and not user_chose_kernels:
                install(model, self.device)
        if embedding_on_cpu:
            # Rows are looked up there. A `device_map` would send the whole table back each time.
            hook = AlignDevicesHook("cpu", io_same_device=True, place_submodules=True)
            add_hook_to_module(model.get_input_embeddings(), hook)
        return Target(model.eval().requires_grad_(False), self._allows_kernels)

    def _rehearse(self) -> Footprint:
        """Build the model on the meta device as `from_pretrained` will, and give its footprint.

        That way its packages and kernels are looked for, and its size is the true one.
        """
        arguments = self._arguments
        device_map = arguments["device_map"]
        config = copy.deepcopy(self.config)
        request = arguments.get("quantization_config")
        quantizer = quantization.quantizer_for(config, request, device_map)
        build_arguments = {name: arguments[name] for name in _BUILD_ARGUMENTS if name in arguments}
        with torch.device("meta"):
            model = model_class(config).from_config(config, **build_arguments)
            if quantizer is not None:
                quantizer.preprocess_model(
                    model, arguments["dtype"], device_map=device_map, checkpoint_files=None
                )
        if self._installs_kernels:
            with _explained("kernels"):
                install(model, self.device)
                quantization.fetch_kernel(quantizer)
        expanded = quantizer is None and bool(quantization.stored_quantization(self.config))
        return footprint(model, quantizer, expanded)

    def _check_tensors(self, report: Mapping[str, Any]) -> None:
        """Refuse a load that dropped tensors of the files, or left some of the model's unfilled."""
        unused = [key for key in report["unexpected_keys"] if not self._idle.search(key)]
        if unused:
            raise UserError(
                Advice(
                    f"Transformers would drop the target's tensors {listed(unused)}, so the text "
                    "could be wrong. Check that its config belongs to its weights. If they do not "
                    "matter, name them with ",
                    Use("engine_args", {"ignore_tensors": "REGEX"}),
                    ".",
                )
            )
        misshapen = [key for key, *_ in report["mismatched_keys"]]
        missing = [*report["missing_keys"], *misshapen]
        if missing:
            raise UserError(
                f"The target's files lack {len(missing)} of its tensors, such as {min(missing)}. "
                "Fetch it again."
            )


def load_target(
    name: str | Path,
    revision: str | None = None,
    device: str | torch.device = "auto",
    dtype: str | torch.dtype = "auto",
    trust_remote_code: bool = False,
    allow_pickle: bool = False,
    hub_kernels: bool = False,
    quantize: str = "none",
    **arguments: Any,
) -> Target:
    """Return the `Target` for the causal language model in a folder or on the hub.

    `arguments` go to `from_pretrained`, such as `device_map`. `quantize` may be "4bit" or "8bit",
    which need the package bitsandbytes.
    """
    place = pick_device(device)
    folder = hub.locate(str(name), revision, target_files(trust_remote_code))
    precision = pick_dtype(dtype, place)
    loader = TargetLoader(
        folder, place, precision, trust_remote_code, allow_pickle, hub_kernels, arguments, quantize
    )
    hub.locate_weights(str(name), folder, allow_pickle)
    return loader.load()


@contextmanager
def _explained(part: str) -> Iterator[None]:
    """Turn a library's error within the block into one that names this part of the target."""
    try:
        yield
    except (UserError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Transformers raises many unrelated types for a bad file
        raise UserError(f"The target's {part} cannot be loaded: {first_line(error)}.") from error
