"""The doctor from start to end, on traces and on an engine's counters."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.counters.files import no_drafts_in, split_sources
from tracing.engines.interface import Progress, silent
from tracing.features.doctor.examination import Diagnosis, examine
from tracing.features.doctor.probing import probe_traces
from tracing.format.trace import Trace
from tracing.mentions import REPLAY_LOG
from tracing.request.unused import changed_from, choices_in
from tracing.runs.tables.trace_set import TraceSet, open_set


def doctor(
    sources: Sequence[Trace | Path],
    probe: bool,
    changes: Mapping[str, Any],
    progress: Progress = silent,
) -> Diagnosis:
    """Name the faults in some files. A `probe` loads the models, with these `changes`."""
    choices = choices_in(changes)
    counters, trace_sources = split_sources(sources)
    for file in counters:
        if not file.readings:
            raise UserError(no_drafts_in(file))
    traces = None
    if trace_sources or not counters:
        traces = open_set(trace_sources, progress)
    if not probe:
        _refuse_unused(choices, traces)
        return examine(traces, counters)
    if traces is None:
        raise UserError(
            Advice("Counters hold no text to probe. Replay a log with ", REPLAY_LOG, ".")
        )
    return examine(traces, counters, probe_traces.probe(traces, changes, progress))


def _refuse_unused(choices: Mapping[str, Any], traces: TraceSet | None) -> None:
    """Refuse an option that only a probe would use, unless it repeats what the trace has."""
    unused = sorted(choices)
    if choices and traces is not None:
        unused = changed_from(traces.load(0), choices)
    if unused:
        raise UserError(
            Advice(
                "The doctor judges the traces as they were recorded, so ",
                Use(unused[0]),
                " is only for ",
                Use("probe", True),
                ".",
            )
        )
