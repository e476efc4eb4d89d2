"""`torch.compile` for small functions on CUDA, where launching many tiny kernels is the cost."""

import functools
import os
import warnings
from collections.abc import Callable

import torch
from torch import Tensor

from dflash2.errors import first_line

FAILURES: dict[str, str] = {}  # by function, why it runs eagerly


def compiles_on(device: torch.device) -> bool:
    """On CUDA. `DFLASH2_COMPILE` set to 0 means nowhere, and set to 1 everywhere."""
    choice = os.environ.get("DFLASH2_COMPILE")
    return choice == "1" or (choice != "0" and device.type == "cuda")


def _wanted(x: Tensor) -> bool:
    return compiles_on(x.device) and not torch.is_grad_enabled()


def compiled_on_cuda(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compile for CUDA inference. If compiling ever fails, warn once and stay eager."""
    fast: Callable[..., Tensor] | None = None

    @functools.wraps(function)
    def dispatch(*tensors: Tensor) -> Tensor:
        nonlocal fast
        if fast is function or not _wanted(tensors[0]):
            return function(*tensors)
        try:
            fast = fast or torch.compile(function, dynamic=True)
            return fast(*tensors)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # no compiler, no Triton, an unknown GPU: none is fatal
            warnings.warn(f"{function.__name__} runs eagerly: {first_line(error)}", stacklevel=2)
            fast, FAILURES[function.__name__] = function, first_line(error)
            return function(*tensors)

    return dispatch
