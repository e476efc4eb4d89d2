"""Loading a target and its tokenizer. Remote code and pickles load only when asked for."""

import copy
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText
from transformers.integrations.hub_kernels import is_kernel

from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line, listed
from dflash2.loading import hub, quantization
from dflash2.loading.layouts import is_drafter
from dflash2.loading.model_files import read_json
from dflash2.loading.placement import Footprint, footprint
from dflash2.model.devices import pick_device, pick_dtype
from dflash2.model.hub_kernels import allowed, install
from dflash2.model.target import Target

_IMPLEMENTATIONS = ("attn_implementation", "experts_implementation")
# Tensors that no pass over text reads: other modalities, MTP heads, and old saved attention masks.
_IDLE_TENSORS = (
    r"(^|\.)(vis(ual|ion)|audio|multi_modal|embed_vision|embed_audio|mtp)[a-z_]*\."
    r"|\.(attn|attention)\.(masked_)?bias$"
)


def target_files(trust_remote_code: bool) -> list[str]:
    """The patterns of the files to download, weights aside."""
    return [*hub.SMALL_FILES, *["*.py"] * trust_remote_code]


def refuse_drafter_as_target(raw: Mapping[str, Any]) -> None:
    if is_drafter(raw):
        raise UserError("The target is a drafter. Check that the two are not swapped.")


def load_target_config(folder: Path, trust_remote_code: bool = False) -> Any:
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


class TargetLoader:
    """Loads a target in two stages. Making the loader refuses all that a config can show to be
    wrong, and needs no weights; `load` then reads them.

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
    ) -> None:
        self.folder, self.device = folder, device
        self.config = load_target_config(folder, trust_remote_code)
        self._arguments = given = {"device_map": {"": device}, **(arguments or {})}
        self._installs_kernels = bool(given.pop("use_kernels", False)) or hub_kernels
        # To name a kernel in an argument is to ask for it.
        self._allows_kernels = self._installs_kernels or is_kernel(
            str(given.get("attn_implementation"))
        )
        given |= {"dtype": dtype, "trust_remote_code": trust_remote_code}
        given |= {"use_safetensors": None if allow_pickle else True}
        with _explained("config"), allowed(self._allows_kernels):
            self._idle = re.compile(given.pop("ignore_tensors", "^$") + "|" + _IDLE_TENSORS)
            request = given.pop("quantization_config", None)
            request = quantization.requested(folder, self.config, request, self._installs_kernels)
            if request is not None:  # None would erase the checkpoint's own
                given["quantization_config"] = request
            self.footprint = self._rehearse()

    def load(self, **placement: Any) -> Target:
        """`placement` is `device_map` and `max_memory`, in place of those in the arguments."""
        own_kernels = self._installs_kernels and "kernel_config" in self._arguments
        with _explained("weights"), allowed(self._allows_kernels):
            model, report = model_class(self.config).from_pretrained(
                self.folder,
                use_kernels=own_kernels,
                output_loading_info=True,
                **self._arguments | placement,
            )
            self._check_tensors(report)
            if self._installs_kernels and not own_kernels:
                install(model, self.device)
        return Target(model.eval().requires_grad_(False), self._allows_kernels)

    def _rehearse(self) -> Footprint:
        """Build the model on the meta device as `from_pretrained` will: its packages and kernels
        are then looked for, and its size is the true one."""
        given, config = self._arguments, copy.deepcopy(self.config)
        quantizer = quantization.quantizer_for(
            config, given.get("quantization_config"), given["device_map"]
        )
        names = ("dtype", "trust_remote_code", *_IMPLEMENTATIONS)
        with torch.device("meta"):
            model = model_class(config).from_config(
                config, **{name: given[name] for name in names if name in given}
            )
            if quantizer is not None:
                quantizer.preprocess_model(
                    model, given["dtype"], device_map=given["device_map"], checkpoint_files=None
                )
        if self._installs_kernels:
            with _explained("kernels"):
                install(model, self.device)
                quantization.fetch_kernel(quantizer)
        expanded = quantizer is None and bool(quantization.declared(self.config))
        return footprint(model, quantizer, expanded)

    def _check_tensors(self, report: Mapping[str, Any]) -> None:
        if unused := [key for key in report["unexpected_keys"] if not self._idle.search(key)]:
            raise UserError(
                Advice(
                    f"Transformers would drop the target's tensors {listed(unused)}, so the text "
                    "could be wrong. Check that its config belongs to its weights. If they do not "
                    "matter, name them with ",
                    Use("engine_args", {"ignore_tensors": "REGEX"}),
                    ".",
                )
            )
        if missing := [*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]:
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
    **arguments: Any,
) -> Target:
    """Load from a folder or the hub. `arguments` go to `from_pretrained`, such as `device_map`."""
    place = pick_device(device)
    folder = hub.locate(str(name), revision, target_files(trust_remote_code))
    permissions = (trust_remote_code, allow_pickle, hub_kernels)
    loader = TargetLoader(folder, place, pick_dtype(dtype, place), *permissions, arguments)
    hub.locate_weights(str(name), folder, allow_pickle)
    return loader.load()


@contextmanager
def _explained(part: str) -> Iterator[None]:
    try:
        yield
    except (UserError, MemoryError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # Transformers raises many unrelated types for a bad file
        raise UserError(f"The target's {part} cannot be loaded: {first_line(error)}.") from error
