"""`torch.compile` for small functions on CUDA, where launching many tiny kernels is the cost."""

import functools
import os
from collections.abc import Callable

import torch
from torch import Tensor

from dflash2.errors import first_line
from dflash2.warning import warn

FAILURES: dict[str, str] = {}  # by function, why it runs eagerly


def compiles_on(device: torch.device) -> bool:
    """Whether to compile on this device: by default only on CUDA.

    `DFLASH2_COMPILE` set to 0 means nowhere, and set to 1 everywhere.
    """
    choice = os.environ.get("DFLASH2_COMPILE")
    return choice == "1" or (choice != "0" and device.type == "cuda")


def _should_compile(device: torch.device) -> bool:
    return compiles_on(device) and not torch.is_grad_enabled()


def compiled_on_cuda(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compile for CUDA inference. If compiling ever fails, warn once and stay eager."""
    compiled: Callable[..., Tensor] | None = None
    failed = False

    @functools.wraps(function)
    def dispatch(*tensors: Tensor) -> Tensor:
        nonlocal compiled, failed
        if failed or not _should_compile(tensors[0].device):
            return function(*tensors)
        try:
            if compiled is None:
                compiled = torch.compile(function, dynamic=True)
            return compiled(*tensors)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # no compiler, no Triton, an unknown GPU: none is fatal
            warn(f"{function.__name__} runs eagerly: {first_line(error)}")
            failed = True
            FAILURES[function.__name__] = first_line(error)
            return function(*tensors)

    return dispatch
