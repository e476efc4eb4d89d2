"""Reading and writing drafters in the published checkpoint layouts."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from dflash2 import atomic
from dflash2.advice import Advice, Use
from dflash2.errors import UserError, first_line, listed
from dflash2.loading import hub
from dflash2.loading.assumptions import read_checkpoint
from dflash2.loading.layouts import write_config
from dflash2.loading.model_files import weight_files
from dflash2.loading.tensor_files import save_tensors
from dflash2.model.config import DrafterConfig
from dflash2.model.devices import dtype_name, pick_device, pick_dtype
from dflash2.model.drafter import Drafter, on_meta_device

# Speculators saves these for training; drafting never reads them.
_TRAINING_TENSORS = {"t2d", "verifier_lm_head.weight", "verifier_norm.weight"}


def load_config(name: str | Path, revision: str | None = None) -> DrafterConfig:
    """A drafter's settings, without downloading its weights."""
    return read_checkpoint(hub.locate(str(name), revision, hub.DRAFTER_FILES)).config


def load_drafter(
    name: str | Path,
    revision: str | None = None,
    device: str | torch.device = "auto",
    dtype: str | torch.dtype = "auto",
    overrides: Mapping[str, Any] | None = None,
) -> Drafter:
    """Return the `Drafter` in a folder or on the hub.

    Every tensor must be present, used and in shape.
    """
    folder = hub.locate(str(name), revision, hub.DRAFTER_FILES)
    config = load_config(folder).overridden(overrides or {})
    place = pick_device(device)
    precision = pick_dtype(dtype, place)
    hub.locate_weights(str(name), folder)
    return assemble(config, _read_tensors(folder, place, precision))


def _read_tensors(folder: Path, device: torch.device, dtype: torch.dtype) -> dict[str, Tensor]:
    """The tensors that drafting reads, under their published names."""
    tensors = {}
    for path in weight_files(folder):
        try:
            shard = load_file(path)
        except (SafetensorError, OSError) as error:
            raise UserError(
                f"{path} cannot be read: {first_line(error)}. Fetch it again."
            ) from None
        for key, tensor in shard.items():
            if key not in _TRAINING_TENSORS:
                # The authors' `save_pretrained` adds ".weight" to the codebooks' published names.
                published = key.replace("_codebook.weight", "_codebook")
                tensors[published] = _moved(tensor, device, dtype)
    return tensors


def _moved(tensor: Tensor, device: str | torch.device, dtype: torch.dtype) -> Tensor:
    """The tensor on `device`. It takes `dtype` only if it is floating point, so ids stay ids."""
    return tensor.to(device, dtype if tensor.is_floating_point() else tensor.dtype)


def assemble(config: DrafterConfig, tensors: Mapping[str, Tensor]) -> Drafter:
    """A drafter around these tensors, which it shares and does not copy."""
    drafter = on_meta_device(
        config, own_embedding="embed_tokens.weight" in tensors, own_head="lm_head.weight" in tensors
    )
    _check_tensors(tensors, drafter.state_dict())
    drafter.load_state_dict(tensors, assign=True)
    return drafter.to(drafter.device).eval().requires_grad_(False)


def _check_tensors(tensors: Mapping[str, Tensor], expected: Mapping[str, Tensor]) -> None:
    """Refuse tensors that are missing, unused, or of another shape or kind than expected."""
    missing = expected.keys() - tensors.keys()
    if missing:
        raise _mismatch(f"lacks the tensors {listed(missing)}")
    unused = tensors.keys() - expected.keys()
    if unused:
        raise _mismatch(f"has tensors that its config does not use: {listed(unused)}")
    for key, want in expected.items():
        have = tensors[key]
        if have.shape != want.shape or have.is_floating_point() != want.is_floating_point():
            raise UserError(
                Advice(
                    f"The drafter's tensor {key} is {_form_of(have)}, but its settings call for "
                    f"{_form_of(want)}. Check its config.json, and any changes in ",
                    Use("overrides"),
                    ".",
                )
            )


def _form_of(tensor: Tensor) -> str:
    """A tensor's shape and kind, such as "48 x 32 floats"."""
    shape = " x ".join(map(str, tensor.shape)) or "1"
    return f"{shape} {'floats' if tensor.is_floating_point() else 'integers'}"


def _mismatch(problem: str) -> UserError:
    return UserError(f"The drafter {problem}. Check that its files belong together.")


def save_drafter(drafter: Drafter, folder: str | Path, dtype: torch.dtype = torch.bfloat16) -> None:
    """Write `config.json` and `model.safetensors` into a folder. It returns nothing.

    Each file is replaced only once it is whole.
    """
    folder = Path(folder)
    tensors = {
        key: _moved(tensor, "cpu", dtype).contiguous()
        for key, tensor in drafter.state_dict().items()
    }
    config = write_config(drafter.config) | {"dtype": dtype_name(dtype)}
    save_tensors(tensors, folder / "model.safetensors")
    text = json.dumps(config, indent=2, sort_keys=True) + "\n"
    atomic.write(folder / "config.json", text.encode())
