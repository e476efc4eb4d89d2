"""The tables of where the steps go: by the prompts' tags, and by the parts of an answer."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from dflash2.english import counted
from tracing.report.blocks import Block, places, table, with_interval
from tracing.report.segment_label import segment_label
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.pooling import MOST_GROUPS, MOST_TAGS
from tracing.stats.segments import Segment, costliest, segments

_BY_TAG = "Where the steps go, by tag"
_BY_PART = "Where the steps go, by part of the answer"
_OUT_OF_REACH = "A row with no arrow cannot be opened, since this page holds none of its traces."
_MOST_UNFOLDED_ROWS = MOST_GROUPS  # so that the first tag always fits


def segment_tables(
    traces: TraceSet, reachable: Sequence[int] | None = None, lone_part: bool = False
) -> list[Block]:
    """The tables by tag and by part. Tags that would make the first too long are in a folded one.

    A row leads into the `reachable` traces, by default into any. If all the steps are of one
    part, its table only repeats the summary, and is left out unless `lone_part` asks for it.
    """
    first_tags, more_tags = _tag_segments(traces)
    parts = [segment for segment in segments(traces) if segment.by == "part"]
    blocks = []
    if first_tags:
        blocks.append(_tag_table(_BY_TAG, first_tags, traces, reachable))
    if len(parts) > 1 or (parts and lone_part):
        blocks.append(_part_table(parts, traces, reachable))
    if more_tags:
        title = f"More tags ({len({segment.tag for segment in more_tags})})"
        blocks.append(_tag_table(title, more_tags, traces, reachable) | {"folded": True})
    return blocks


def _tag_segments(traces: TraceSet) -> tuple[list[Segment], list[Segment]]:
    """The segments of the tags that are shown at once, and those of the other tags.

    Shown are the tags with the fewest values, as far as there is room, and the costliest's tag.
    """
    tagged = [segment for segment in segments(traces) if segment.by == "tag"]
    shown = {segment.tag for segment in tagged[:_MOST_UNFOLDED_ROWS]}
    if len(tagged) > _MOST_UNFOLDED_ROWS:
        shown.discard(tagged[_MOST_UNFOLDED_ROWS].tag)  # not all its values fit
    if worst := costliest(traces):
        shown.add(worst.tag)
    first = [segment for segment in tagged if segment.tag in shown]
    others = [segment for segment in tagged if segment.tag not in shown]
    return first, others


def _tag_table(
    title: str, tagged: list[Segment], traces: TraceSet, reachable: Sequence[int] | None
) -> Block:
    """A table whose rows lead to whole traces, those with the most steps first."""
    notes = []
    value_counts = Counter(segment.tag for segment in segments(traces) if segment.by == "tag")
    if any(value_counts[segment.tag] == MOST_GROUPS for segment in tagged):
        notes.append(f"At most {MOST_GROUPS} values of a tag are listed, the commonest.")
    if len(value_counts) == MOST_TAGS:
        notes.append(f"At most {MOST_TAGS} tags are counted, those with the fewest values.")
    if traces.has_redacted():
        notes.append("Redaction removes tags, so a redacted trace counts as having none.")
    numbers = []
    for segment in tagged:
        (offered,) = places([_reachable_steps(segment, traces, reachable)])
        steps_by_trace = Counter(trace for trace, _ in offered)
        numbers.append([trace for trace, _ in steps_by_trace.most_common()])
    if not all(numbers):
        notes.append(_OUT_OF_REACH)
    return _table(title, "Tag", tagged, traces, notes) | {"traces": numbers}


def _part_table(parts: list[Segment], traces: TraceSet, reachable: Sequence[int] | None) -> Block:
    """A table whose rows lead to their own steps."""
    notes = []
    if any(segment.value == "unknown" for segment in parts):
        notes.append("An earlier release redacted some text, and its parts are unknown.")
    where = places(_reachable_steps(segment, traces, reachable) for segment in parts)
    if not all(where):
        notes.append(_OUT_OF_REACH)
    return _table(_BY_PART, "Part", parts, traces, notes) | {"where": where}


def _reachable_steps(
    segment: Segment, traces: TraceSet, reachable: Sequence[int] | None
) -> NDArray[np.int32]:
    where = segment.where(traces)
    return where if reachable is None else where[np.isin(where[:, 0], reachable)]


def _table(
    title: str, heading: str, listed: list[Segment], traces: TraceSet, notes: list[str]
) -> Block:
    """A row for each segment, under the notes and a sentence on the costliest if it is here."""
    is_set = len(traces) > 1
    columns = [heading, "Prompts"] if is_set else [heading]
    columns += ["Steps", "Share of steps", "Tokens a step"]
    rows = []
    for segment in listed:
        row: list[object] = [segment_label(segment.tag, segment.value)]
        if is_set:
            row.append(segment.prompts)
        length = with_interval(segment.acceptance_length, segment.acceptance_length_interval)
        rows.append([*row, segment.steps, f"{segment.share_of_steps:.0%}", length])
    sentences = list(notes)
    worst = costliest(traces)
    if worst is not None and worst.extra_steps is not None and worst in listed:
        sentences.insert(
            0,
            f"Costliest: {worst.name}. If that text were drafted as well as the rest, it would "
            f"take {counted(round(worst.extra_steps), 'step')} fewer.",
        )
    if any(segment.acceptance_length_interval for segment in listed):
        sentences.append("In brackets are 95% intervals.")
    return table(title, " ".join(sentences), columns, rows, wide=True)
