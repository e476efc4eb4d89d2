"""What must be known before a set's traces are pooled: which are alike, and which independent."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dflash2.english import counted, quoted
from dflash2.errors import listed
from tracing.runs.sameness import differing_settings, may_differ_in_a_set
from tracing.runs.tables.trace_set import TraceSet, cached_per_set
from tracing.stats.headline import excerpt_notes
from tracing.stats.intervals import Units

OLDER_REDACTION = (
    "This trace was redacted by an earlier release, which kept numbers that may give its text "
    "away. Redact it again before you share it."
)
MOST_GROUPS = 24  # values of one tag
MOST_TAGS = 32  # that are scored: each of their values takes a pass over the steps
_MOST_SETTINGS_NAMED = 3
_VALUE_CHARACTERS = 40
_HASH_CHARACTERS = 12


@cached_per_set
def unlike(traces: TraceSet) -> str:
    """A sentence on the settings that differ within the set; empty if none does."""
    differing = {
        key: values
        for key, values in differing_settings(traces.headers).items()
        if not may_differ_in_a_set(key)
    }
    if not differing:
        return ""
    # The settings that tell a reader most come first.
    keys = sorted(differing, key=lambda key: not key.endswith((".name", "temperature", "kind")))
    named = "; ".join(_with_values(key, differing[key]) for key in keys[:_MOST_SETTINGS_NAMED])
    if len(keys) > _MOST_SETTINGS_NAMED:
        named += f", and {len(keys) - _MOST_SETTINGS_NAMED} more"
    return f"These figures pool unlike runs, which differ in {named}."


def _with_values(key: str, values: Sequence[Any]) -> str:
    longest = _HASH_CHARACTERS if key.endswith("hash") else _VALUE_CHARACTERS
    texts = {_shown(value)[:longest] for value in values}
    name = key.removeprefix("sampling.").replace("drafter_settings", "drafter").replace(".", " ")
    return f"{name} ({listed(texts)})"


def _shown(value: Any) -> str:
    """A setting's value in words. It has no commas, since those separate the runs' values."""
    if value in (None, [], {}):
        return "none"
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return " ".join(f"{key}={_shown(inner)}" for key, inner in value.items())
    if isinstance(value, list | tuple):
        return " ".join(quoted(item) if isinstance(item, str) else _shown(item) for item in value)
    return str(value)


def skipped_notes(traces: TraceSet) -> list[str]:
    """A sentence for each damaged file that was left out of the set."""
    return [f"Skipped {skipped.file}: {skipped.problem}" for skipped in traces.skipped]


def older_redaction_notes(traces: TraceSet) -> list[str]:
    """A sentence on the traces that are redacted in the older, unsafe form, if there are any."""
    count = sum(header.redaction == "older" for header in traces.headers)
    if not count:
        return []
    if len(traces) == 1:
        return [OLDER_REDACTION]
    return [f"In {count} of {len(traces)} traces: {OLDER_REDACTION}"]


def file_notes(traces: TraceSet) -> list[str]:
    """What must be said of a set's files, whatever is done with them."""
    return skipped_notes(traces) + older_redaction_notes(traces)


def set_warnings(traces: TraceSet) -> list[str]:
    """What a reader of any pooled figure must be told."""
    warnings = file_notes(traces) + excerpt_notes(traces)
    if unlike_runs := unlike(traces):
        warnings.append(unlike_runs)
    changed = [header for header in traces.headers if header.not_honoured]
    if changed:
        names = {name for header in changed for name in header.not_honoured}
        where = f"{len(changed):,} of {counted(len(traces), 'trace')}"
        warnings.append(f"In {where} part of the request was not honoured: {listed(names)}.")
    return warnings


@cached_per_set
def conversations(traces: TraceSet) -> NDArray[np.int64]:
    """A number for each trace, shared by the turns of one conversation and by repeats of one text.

    Those are not independent, so an interval counts them once.
    """
    headers = traces.headers
    number_of_text: dict[str, int] = {}
    turns = {header.conversation: header for header in headers}
    numbers = []
    for header in headers:
        first = header
        while first.follows in turns:
            first = turns[first.follows]
        numbers.append(number_of_text.setdefault(first.text, len(number_of_text)))
    return np.array(numbers, int)


def grouping_tags(tags: Sequence[dict[str, str]]) -> list[str]:
    """The names of the tags that differ among some prompts, with the fewest groups first."""
    values_by_name = defaultdict(list)
    for prompt_tags in tags:
        for name, value in prompt_tags.items():
            values_by_name[name].append(value)
    group_counts = {}
    for name, values in values_by_name.items():
        group_counts[name] = len(set(values))
        if len(values) < len(tags):
            group_counts[name] += 1  # the prompts that lack it
    differing = [name for name, count in group_counts.items() if count > 1]
    return sorted(differing, key=lambda name: group_counts[name])


def tag_groups(tags: Sequence[dict[str, str]]) -> list[tuple[str, str | None, int]]:
    """The commonest values of each tag that groups some prompts, as (tag, value, prompts).

    The value None stands for the prompts that lack the tag.
    """
    groups = []
    for tag in grouping_tags(tags)[:MOST_TAGS]:
        counts = Counter(prompt_tags.get(tag) for prompt_tags in tags)
        if max(counts.values()) < 2:
            continue  # it names prompts, as an id does, and does not group them
        groups += [(tag, value, count) for value, count in counts.most_common(MOST_GROUPS)]
    return groups


def grouped(groups: ArrayLike, totals: ArrayLike, counts: ArrayLike) -> Units:
    """Totals and counts summed by group, without the groups that count nothing."""
    # Numbered afresh, so that a large number in a file makes no large array.
    _, numbers = np.unique(np.asarray(groups, int), return_inverse=True)
    group_totals = np.bincount(numbers, np.asarray(totals))
    group_counts = np.bincount(numbers, np.asarray(counts))
    counted = group_counts > 0
    return group_totals[counted], group_counts[counted]
