"""Kernels from the Hugging Face hub. They are downloaded code, so they load only when asked for.

Left alone, Transformers fetches them for any model on a GPU. It also does so for a config.json
that names one, and for some quantised layers in their first pass. bitsandbytes fetches its own
when it is imported on some CPUs, and at its first use on MPS; without one it uses its own code.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import kernels
import torch
from kernels import Mode, get_kernel, get_loaded_kernels
from transformers import KernelConfig
from transformers.integrations import hub_kernels

from dflash2.advice import Advice, Use
from dflash2.errors import UserError

_PUBLISHER = "kernels-community/"
_ALLOWED = ContextVar("hub_kernels_allowed", default=True)


def _get_kernel_if_allowed(repository: str, *arguments: Any, **options: Any) -> Any:
    if not _ALLOWED.get():
        raise UserError(
            Advice(
                f"The target asks for the kernel {repository}, which is code from the hub. "
                "If you trust it, allow it with ",
                Use("hub_kernels", True),
                ".",
            )
        )
    return get_kernel(repository, *arguments, **options)


@contextmanager
def allowed(permission: bool) -> Iterator[None]:
    """Allow or forbid any library to load a kernel by name, within the block."""
    # Every such kernel passes through one function, which Transformers holds under a name of its
    # own. Outside a block, ours changes nothing.
    kernels.get_kernel = _get_kernel_if_allowed
    hub_kernels.get_kernel_hub = _get_kernel_if_allowed
    token = _ALLOWED.set(permission)
    try:
        yield
    finally:
        _ALLOWED.reset(token)


def install(model: Any, device: torch.device) -> None:
    """Swap layers for Hugging Face's own kernels. A model on the meta device only fetches them.

    Transformers also lists other publishers. One of those replaces the whole linear-attention
    layer, and with it the history of states that a rollback needs.
    """
    offered = hub_kernels.get_kernel_mapping_transformers()
    trusted = {layer: choices for layer, choices in offered.items() if _all_trusted(choices)}
    # Kept on the model, since each later `eval()` would otherwise apply the whole list again.
    model.kernel_config = KernelConfig(trusted, inherit_mapping=False)
    model.set_use_kernels(True, mode=Mode.INFERENCE, device_map={"": device})


def loaded() -> list[str]:
    """The kernels that this process has loaded, each as repository@commit."""
    sources = (kernel.repo_info for kernel in get_loaded_kernels())
    return sorted({f"{source.repo_id}@{source.revision}" for source in sources if source})


def _all_trusted(choices: Any) -> bool:
    """Whether every repository is Hugging Face's own.

    `choices` is one repository, or holds repositories by device and by mode.
    """
    if isinstance(choices, Mapping):
        return all(map(_all_trusted, choices.values()))
    return str(choices).startswith(f"`{_PUBLISHER}")
