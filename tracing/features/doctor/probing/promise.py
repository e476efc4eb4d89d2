"""Trying a fix as its user will, so that the probe gives the figure that the replay then shows."""

from collections.abc import Mapping, Sequence
from typing import Any

from tracing.engines.interface import Progress
from tracing.engines.replaying import replay
from tracing.features.doctor.probing.conclusion import Promise
from tracing.features.doctor.probing.sample import Sample
from tracing.format.trace import Trace
from tracing.mentions import ReplayWith
from tracing.request.options import options_from
from tracing.request.unused import choices_in
from tracing.runs.tables.trace_set import open_set
from tracing.stats.summary import summarize


def promise_of(
    fix: Mapping[str, Any], sample: Sample, changes: Mapping[str, Any], progress: Progress
) -> Promise:
    """Replay whole answers with a fix. `changes` are the options that the probe was given.

    One command replays one file or one folder. So this replays the sample if it is all of one, and
    otherwise its worst trace.
    """
    shown = sample
    if sample.place() is None:
        shown = sample.only(next(iter(sample.by_number)))
    fixed = {**changes, **fix}
    if "overrides" in fix:
        fixed["overrides"] = (changes.get("overrides") or {}) | fix["overrides"]

    remarks = []
    if not shown.is_whole_set:
        remarks.append(
            f"The probe tried settings on {sample.scored_part()}. Other traces will give other "
            "figures."
        )
    if any(trace.run.samples_drafts for trace in shown.traces):
        remarks.append("Your run sampled its drafts, but both figures are for greedy drafts.")
    if any(trace.excerpt for trace in shown.traces):
        remarks.append("For an excerpt, only its own steps are counted.")
    before = shown.traces
    if not all(map(_counts_as_a_replay_does, before)):
        before = _replays(before, changes, progress)
    return Promise(
        answers=shown.names(),
        before=_acceptance_length(before),
        after=_acceptance_length(_replays(shown.traces, fixed, progress)),
        remarks=" ".join(remarks),
        replay=ReplayWith(choices_in(fixed), is_fix=True, source=shown.place()),
    )


def _counts_as_a_replay_does(trace: Trace) -> bool:
    """Whether a trace's own acceptance length can stand beside that of its replay."""
    return trace.kind == "run" and not trace.excerpt and not trace.run.samples_drafts


def _replays(
    traces: Sequence[Trace], changes: Mapping[str, Any], progress: Progress
) -> list[Trace]:
    return [replay(trace, options_from(trace, changes), progress) for trace in traces]


def _acceptance_length(traces: Sequence[Trace]) -> float:
    length = summarize(open_set(traces)).acceptance_length
    assert length is not None  # a probed trace has steps
    return length
