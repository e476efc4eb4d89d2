"""What must be known before a set's traces are pooled: which are alike, and which independent."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dflash2.errors import listed
from tracing.runs.sameness import differing_settings, may_differ_in_a_set
from tracing.runs.tables.trace_set import TraceSet, once_a_set
from tracing.stats.intervals import Units


@once_a_set
def unlike(traces: TraceSet) -> str:
    """A sentence on the settings that differ within the set; empty if none does."""
    seen = {
        key: dict.fromkeys(_shown(key, value) for value in values)
        for key, values in differing_settings(traces.headers).items()
        if not may_differ_in_a_set(key)
    }
    differing = list(seen)
    if not differing:
        return ""
    differing.sort(key=lambda key: not key.endswith((".name", "temperature", "kind")))
    named = [f"{key} ({listed(x[:40] for x in seen[key])})" for key in differing[:3]]
    more = f", and {len(differing) - 3} more" * (len(differing) > 3)
    return f"These figures pool unlike runs, which differ in {'; '.join(named)}{more}."


def _shown(key: str, value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return text[:12] if key.endswith("hash") else text


def skipped_notes(traces: TraceSet) -> list[str]:
    return [f"Skipped {one.file}: {one.problem}" for one in traces.skipped]


def set_warnings(traces: TraceSet) -> list[str]:
    """What a reader of any pooled figure must be told."""
    changed = [header.not_honoured for header in traces.headers if header.not_honoured]
    lost = (
        f"In {len(changed)} of {len(traces)} traces part of the request was not honoured: "
        f"{listed({name for names in changed for name in names})}."
    )
    return skipped_notes(traces) + [*filter(None, [unlike(traces)])] + [lost] * bool(changed)


@once_a_set
def conversations(traces: TraceSet) -> NDArray[np.int64]:
    """A number for each trace, shared by the turns of one conversation and by repeats of one text.

    Those are not independent, so an interval counts them once.
    """
    headers = traces.headers
    copies: dict[str, int] = {}
    turns = {header.conversation: header for header in headers}
    numbers = []
    for header in headers:
        first = header
        while first.follows in turns:
            first = turns[first.follows]
        numbers.append(copies.setdefault(first.text, len(copies)))
    return np.array(numbers, int)


def grouping_tags(tags: Sequence[dict[str, str]]) -> list[str]:
    """Those that differ among some prompts, with the fewest groups first."""
    names = dict.fromkeys(name for own in tags for name in own)
    groups = {name: len({own.get(name) for own in tags}) for name in names}
    return sorted((name for name in names if groups[name] > 1), key=groups.__getitem__)


def grouped(groups: ArrayLike, totals: ArrayLike, counts: ArrayLike) -> Units:
    """Totals and counts summed by group, without the groups that count nothing."""
    top, bottom = (np.bincount(np.asarray(groups, int), np.asarray(x)) for x in (totals, counts))
    return top[bottom > 0], bottom[bottom > 0]
