"""What a message calls one trace of a set."""

from collections import Counter
from pathlib import Path

from tracing.runs.tables.trace_set import TraceSet, cached_per_set

_ENDINGS = {1: "st", 2: "nd", 3: "rd"}  # of an ordinal number, by its last digit


def trace_name(traces: TraceSet, number: int) -> str:
    """The name of a trace's file, such as "0002.json", or "the 3rd trace" if it has no file.

    It is written to stand within a sentence. Give the set as the user gave it, since a part of a
    set counts its traces afresh.
    """
    return trace_names(traces)[number]


@cached_per_set
def trace_names(traces: TraceSet) -> list[str]:
    """Every trace's name. Where files share one, it has as many folders as tell them apart."""
    paths = [traces.path(number) for number in range(len(traces))]
    endings = _distinct_endings({path for path in paths if path is not None})
    return [
        f"the {_ordinal(place)} trace" if path is None else endings[path]
        for place, path in enumerate(paths, start=1)
    ]


def _distinct_endings(paths: set[Path]) -> dict[Path, str]:
    """The shortest end of each path that no other path has."""
    endings: dict[Path, str] = {}
    parts = 1
    while paths:
        tried = {path: Path(*path.parts[-parts:]) for path in paths}
        uses = Counter(tried.values())
        endings |= {path: str(ending) for path, ending in tried.items() if uses[ending] == 1}
        paths = paths - endings.keys()
        parts += 1
    return endings


def _ordinal(number: int) -> str:
    is_a_teen = number % 100 in (11, 12, 13)
    ending = "th" if is_a_teen else _ENDINGS.get(number % 10, "th")
    return f"{number}{ending}"
