"""Quick what-if from start to end."""

from collections.abc import Mapping
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.features.whatif.calibration import calibrate
from tracing.request.unused import changed_from, choices_in
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import HindsightEstimates, estimates


def quick_whatif(
    traces: TraceSet, measure: bool, changes: Mapping[str, Any], progress: Progress = silent
) -> HindsightEstimates:
    """Estimate other paths and fewer drafts verified. `measure` times the target, for speeds."""
    if measure:
        return estimates(traces.calibrated(calibrate(traces, changes, progress)))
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
