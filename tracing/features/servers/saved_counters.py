"""Engines' counters that were opened in the app. Only the figures are kept, and no text."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from dflash2 import atomic
from dflash2.errors import UserError
from tracing.counters.readings import CounterFile
from tracing.format.trace import content_hash
from tracing.runs.library import home, slug

SCOPE_PREFIX = "log:"  # tells the name of saved counters from a run's id, in the page's address


def add_counters(file: CounterFile) -> str:
    """Save a copy of some counters in the library, and return the copy's name."""
    data = file.model_dump_json()
    name = f"{slug(file.name)}-{content_hash(data)[:6]}"
    return atomic.write(home() / "counters" / f"{name}.json", data.encode()).stem


def saved_counters() -> dict[str, Path]:
    """The files of the saved counters by name, newest first."""
    paths = (home() / "counters").glob("*.json")
    return {path.stem: path for path in sorted(paths, key=lambda path: -path.stat().st_mtime)}


def scopes_to_compare(names: Sequence[str]) -> list[str]:
    """The scopes of some saved counters, with those that count no drafts first, as the base."""
    in_order = sorted(names, key=lambda name: bool(load_counters(name).readings))
    return [SCOPE_PREFIX + name for name in in_order]


def load_counters(name: str) -> CounterFile:
    try:
        return CounterFile.model_validate_json(saved_counters()[name].read_bytes())
    except (KeyError, OSError, ValidationError):
        raise UserError("Those counters are not here. Open the engine's file again.") from None
