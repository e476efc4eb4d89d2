"""The drafting methods. A new one is a file here and a line in `METHODS`.

This module imports no torch, since the command line and the viewer read the names.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Method(NamedTuple):
    """A drafting method's title, and where to find its proposer."""

    title: str
    home: str  # its class, as module.Class within this package
    has_weights: bool = False  # if not, its name is a value for --drafter


METHODS = {
    "dflash2": Method("DFlash2", "dflash2.DFlash2", has_weights=True),
    "dflash": Method("DFlash", "dflash.DFlash", has_weights=True),
    "dspark": Method("DSpark", "dspark.DSpark", has_weights=True),
    "draft_model": Method("Draft model", "draft_model.DraftModel", has_weights=True),
    "ngram": Method("N-gram lookup", "ngram.NgramLookup"),
}
WEIGHTLESS = [name for name, method in METHODS.items() if not method.has_weights]


def proposer_class(method: str) -> Any:
    """Import and return the proposer class of a method."""
    module, _, name = METHODS[method].home.partition(".")
    return getattr(import_module(f"{__name__}.{module}"), name)
