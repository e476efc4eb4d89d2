"""Exact figures in place of quick estimates, where the lattices have been drafted already."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.features.whatif.calibration import measure_costs
from tracing.features.whatif.exact import usual_for
from tracing.features.whatif.kept import (
    all_kept,
    lacking_lattices,
    traces_with_steps,
    with_baseline,
)
from tracing.features.whatif.result import ExactWhatIf, policy_figures
from tracing.features.whatif.tallies import tally
from tracing.format.trace import Run
from tracing.runs.methods import runs_here
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.speed_caveat import speed_caveat


def own_drafting_runs(traces: TraceSet) -> list[Run] | None:
    """The run of each trace that has steps, or None unless all their drafters run here."""
    # Lattices are kept under the models' true names, which a visitor's headers do not have.
    runs = list(map(traces.stored_run, traces.answered_numbers()))
    return runs if runs and all(map(runs_here, runs)) else None


def exact_if_drafted(
    traces: TraceSet,
    measure: bool = False,
    changes: Mapping[str, Any] | None = None,
    progress: Progress = silent,
) -> ExactWhatIf | None:
    """The figures of the usual policies whose lattices are kept, or None if the run's own are not.

    It loads no model, unless `measure` asks for this machine's costs.
    """
    runs = own_drafting_runs(traces)
    if runs is None or traces.has_redacted():
        return None
    answered = traces_with_steps(traces)
    policies = with_baseline(runs[0], usual_for(answered, runs[0], own_drafter=True))
    try:
        missing = lacking_lattices(answered, runs, policies[1:])
        usable = [policy for policy in policies if policy not in missing]
        tallies = tally(answered, all_kept(answered, runs, usable), usable)
    except UserError:  # lattices are missing, or the set mixes drafters that share no policies
        return None
    if not measure:
        return policy_figures(traces, tallies, None, own_drafter=True)
    costs = measure_costs(traces, tallies.widest, changes or {}, progress)
    figures = policy_figures(traces, tallies, costs, own_drafter=True)
    return replace(figures, speed_note=speed_caveat(["transformers"]))
