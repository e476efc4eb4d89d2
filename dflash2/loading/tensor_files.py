"""Writing tensors whole or not at all.

safetensors and torch each hide a full disk in an error of their own. It becomes an `OSError` again
here, which `atomic.replacing` explains to the user.
"""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor

from dflash2 import atomic


def save_tensors(tensors: dict[str, Tensor], path: Path) -> None:
    """Write a safetensors file."""
    with atomic.replacing(path) as scratch:
        try:
            save_file(tensors, scratch, metadata={"format": "pt"})
        except SafetensorError as error:
            raise OSError(str(error).rpartition(": ")[2]) from None


def save_state(state: dict[str, Any], path: Path) -> None:
    """Write a training state with `torch.save`."""
    with atomic.replacing(path) as scratch, scratch.open("wb") as file:
        try:
            torch.save(state, file)
        except RuntimeError as error:
            raise error.__context__ or error from None
