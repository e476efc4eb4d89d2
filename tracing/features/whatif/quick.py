"""Quick what-if from start to end."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.features.whatif.calibration import calibrate
from tracing.request.loading_again import loading_notices
from tracing.request.unused import changed_from, choices_in
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import HindsightEstimates, estimates


def quick_whatif(
    traces: TraceSet, measure: bool, changes: Mapping[str, Any], progress: Progress = silent
) -> HindsightEstimates:
    """Estimate other paths and fewer drafts verified. `measure` times the target, for speeds."""
    if measure:
        timed = estimates(traces.calibrated(calibrate(traces, changes, progress)))
        notices = loading_notices([traces.headers[0].run], changes)
        return replace(timed, warnings=timed.warnings + notices)
    choices = choices_in(changes)
    if choices and (unused := changed_from(traces.load(0), choices)):
        raise UserError(
            Advice(
                "Quick estimates come from the recorded lattices, so ",
                Use(unused[0]),
                " is only for ",
                Use("exact", True),
                ".",
            )
        )
    return estimates(traces)
