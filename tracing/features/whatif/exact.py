"""Exact what-if from start to end."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dflash2.advice import Advice, Use
from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.features.whatif.calibration import measure_costs
from tracing.features.whatif.drafting import (
    drafted,
    drafting_notices,
    drafting_runs,
    drafts_as_recorded,
)
from tracing.features.whatif.kept import lacking_lattices, traces_with_steps, with_baseline
from tracing.features.whatif.larger_block import is_worth_trying
from tracing.features.whatif.policies import Policy, larger_block, usual_policies
from tracing.features.whatif.result import ExactWhatIf, policy_figures
from tracing.features.whatif.tallies import Tallies, tally
from tracing.format.trace import Run
from tracing.request.loading_again import loading_notices
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs
from tracing.stats.speed_caveat import speed_caveat


@dataclass(frozen=True)
class Drafting:
    """Some policies run along every answer, and how the answers were drafted for them."""

    runs: list[Run]  # one for each trace that has steps
    changes: Mapping[str, Any]
    tallies: Tallies
    own_drafter: bool  # whether the drafter was the traces' own, set up alike
    notices: list[str]  # on a user's method that is not as it was


def draft_and_tally(
    traces: TraceSet,
    policies_for: Callable[[Sequence[Run], bool], Sequence[Policy]],
    changes: Mapping[str, Any],
    progress: Progress = silent,
) -> Drafting:
    """Draft the lattices that are not kept yet, and run the policies that suit the drafter.

    `policies_for` gets the runs that say how to draft, and whether that is as the traces did.
    """
    traces = traces_with_steps(traces)
    runs = drafting_runs(traces, changes, progress)
    own_drafter = drafts_as_recorded(traces, runs, changes)
    policies = with_baseline(runs[0], policies_for(runs, own_drafter))
    tallies = tally(traces, drafted(traces, runs, policies, changes, progress), policies)
    return Drafting(runs, changes, tallies, own_drafter, drafting_notices(traces, runs))


def exact_whatif(
    traces: TraceSet,
    policies: Sequence[Policy],
    costs: Costs | None,
    measure: bool,
    changes: Mapping[str, Any],
    progress: Progress = silent,
) -> ExactWhatIf:
    """Run these policies along every answer, or the usual ones if none is given.

    `measure` takes the costs from this machine.
    """
    if measure and costs is not None:
        raise UserError(
            Advice(
                Use("calibrate", True),
                " measures the costs here. Give that or ",
                Use("costs"),
                ", not both.",
            )
        )

    def policies_for(runs: Sequence[Run], own_drafter: bool) -> Sequence[Policy]:
        return policies or _usual_without_more_loading(traces_with_steps(traces), runs, own_drafter)

    drafting = draft_and_tally(traces, policies_for, changes, progress)
    tallies = drafting.tallies
    if measure:
        costs = measure_costs(traces, tallies.widest, changes, progress)
    exact = policy_figures(traces, tallies, costs, drafting.own_drafter)
    speed_note = speed_caveat(["transformers"]) if measure else exact.speed_note
    notices = loading_notices([header.run for header in traces.headers], changes)
    return replace(
        exact, speed_note=speed_note, warnings=exact.warnings + notices + drafting.notices
    )


def usual_for(traces: TraceSet, run: Run, own_drafter: bool) -> list[Policy]:
    """The usual policies and, where many steps accept everything, a larger block."""
    policies = usual_policies(run)
    if is_worth_trying(traces, own_drafter):
        policies.append(larger_block(run))
    return policies


def _usual_without_more_loading(
    traces: TraceSet, runs: Sequence[Run], own_drafter: bool
) -> list[Policy]:
    """The usual policies, without the larger block if the models would be loaded for it alone.

    So lattices that were kept without that block still need no model.
    """
    policies = usual_for(traces, runs[0], own_drafter)
    missing = lacking_lattices(traces, runs, policies)
    if missing == [larger_block(runs[0])]:
        policies.remove(missing[0])
    return policies
