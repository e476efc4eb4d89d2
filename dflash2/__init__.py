"""DFlash2, DFlash and DSpark speculative decoding in PyTorch, with read-only hooks."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dflash2.decode import generate
    from dflash2.errors import UserError
    from dflash2.hooks import Hooks
    from dflash2.loading.checkpoint import load_drafter, save_drafter
    from dflash2.loading.target_loader import load_target
    from dflash2.model.target import Target
    from dflash2.proposers.interface import Draft, Lattice, Proposer, Session
    from dflash2.proposers.lookup import Lookup
    from dflash2.settings import Settings

__all__ = [
    "Draft",
    "Hooks",
    "Lattice",
    "Lookup",
    "Proposer",
    "Session",
    "Settings",
    "Target",
    "UserError",
    "generate",
    "load_drafter",
    "load_target",
    "save_drafter",
]
# Names load on first use, so that code which only views traces never imports torch.
_HOMES = {
    "Draft": "proposers.interface",
    "Hooks": "hooks",
    "Lattice": "proposers.interface",
    "Lookup": "proposers.lookup",
    "Proposer": "proposers.interface",
    "Session": "proposers.interface",
    "Settings": "settings",
    "Target": "model.target",
    "UserError": "errors",
    "generate": "decode",
    "load_drafter": "loading.checkpoint",
    "load_target": "loading.target_loader",
    "save_drafter": "loading.checkpoint",
}


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
