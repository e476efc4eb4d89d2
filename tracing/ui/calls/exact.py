"""The calls of exact what-if. Its policies and its costs are texts in the page's address."""

import re
from collections.abc import Sequence

from pydantic import NonNegativeInt

from dflash2.errors import UserError
from tracing.features.whatif import Costs, draft_and_tally
from tracing.features.whatif import calibration as calibrate
from tracing.features.whatif.kept import (
    NotKept,
    all_kept,
    answered,
    can_draft,
    kept_for,
    with_baseline,
)
from tracing.features.whatif.policies import Policy, parse, usual
from tracing.features.whatif.policy_report import policy_chart, policy_table, recommendation
from tracing.features.whatif.policy_results import results
from tracing.features.whatif.policy_view import PolicyView
from tracing.features.whatif.tallies import Tallies, tally
from tracing.format.trace import Run
from tracing.report.blocks import cautions
from tracing.report.view import ViewModel
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.ui import form
from tracing.ui.calls.work import DRAFTER, experiment, place_of, start
from tracing.ui.jobs import Job
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Scope, Workspace

_MOST_ADDED = 16


def exact(
    own: Workspace, scope: str, more: str = "", costs: str = "", policy: str = ""
) -> ViewModel:
    """`found` is null until the lattices are drafted. `missing` names policies that need more."""
    opened, problems = own.scope(scope), list[str]()
    runs, typed = _runs(own, opened), None
    about: ViewModel = {"found": None, "missing": [], "ownDrafter": _has_own_drafter(opened)}
    if runs is None:
        return about
    try:
        typed = Costs.parse(costs) if costs.strip() else None
    except UserError as error:
        problems.append(error.message)
    policies = _policies(runs[0], more, problems)
    try:
        tallies = _tallies(own, opened, runs, policies)
    except NotKept:
        return about
    found = results(opened.traces, tallies, typed, _has_own_drafter(opened))
    names = [row.policy for row in found.policies]
    picked = policy if policy in names else names[0]
    warnings = [*problems, *found.warnings]
    about["missing"] = [one.spec for one in policies if one.spec not in names]
    about["found"] = {
        "picked": picked,
        "policies": names,
        "notes": for_the_page([*cautions(warnings), *recommendation(found)]),
        "chart": policy_chart(found, picked),
        "speedChart": policy_chart(found, picked, True) if found.policies[0].speed_up else None,
        "table": policy_table(found),
    }
    return about


def policy_outline(own: Workspace, scope: str, policy: str) -> ViewModel:
    """Of a set's first answer."""
    found = _view(own, scope, policy).opening()
    if len(own.scope(scope).traces) > 1:
        found["head"]["notices"].append(
            "This is the set's first answer. The figures above are of all."
        )
    return found


def policy_page(own: Workspace, scope: str, policy: str, number: NonNegativeInt) -> ViewModel:
    return _view(own, scope, policy).page(number)


def draft_everywhere(
    own: Workspace, scope: str, more: str, settings: form.Values
) -> ViewModel | None:
    """A trace whose own drafter cannot run here gets the one in Settings."""
    opened, changes = experiment(own, scope)
    if not _has_own_drafter(opened):
        given = form.given(own.site, settings)
        changes |= {key: given[key] for key in DRAFTER}

    def work(job: Job) -> str:
        found = own.experiments(opened)
        found.drafting = draft_and_tally(
            opened.traces, lambda run: _policies(run, more, []), changes, job.progress
        )
        found.tallies = found.drafting.tallies
        job.address = place_of(opened) | {"view": "whatif"}
        return ""

    return start(own, work, scope, more)


def measure_costs(own: Workspace, scope: str) -> ViewModel | None:
    opened, changes = experiment(own, scope)
    found = own.experiments(opened)
    if (tallies := found.tallies) is None:
        raise UserError("Draft at every position first.")

    def work(job: Job) -> str:
        used = found.drafting.changes if found.drafting else changes
        costs = calibrate.measure_costs(opened.traces, tallies.widest, used, job.progress)
        job.address = place_of(opened) | {"view": "whatif"} | {"costs": str(costs)}
        return "These are the transformers engine's costs here. A server's would differ."

    return start(own, work, scope)


def _has_own_drafter(scope: Scope) -> bool:
    return all(can_draft(header.run) for header in scope.traces.headers)


def _runs(own: Workspace, scope: Scope) -> Sequence[Run] | None:
    if drafting := own.experiments(scope).drafting:
        return drafting.runs
    runs = [header.run for header in scope.traces.headers if header.steps]
    return runs if runs and _has_own_drafter(scope) else None


def _policies(run: Run, more: str, problems: list[str]) -> list[Policy]:
    specs, added = list(filter(None, re.split(r"[,;\s]+", re.sub(r":\s+", ":", more)))), []
    problems += [f"Only {_MOST_ADDED} policies can be added."] * (len(specs) > _MOST_ADDED)
    for spec in specs[:_MOST_ADDED]:
        try:
            (policy := parse(spec, files=False)).slots(run)
            added.append(policy)
        except UserError as error:
            problems.append(error.message)
    return with_baseline(run, [*usual(run), *added])


def _tallies(own: Workspace, scope: Scope, runs: Sequence[Run], policies: list[Policy]) -> Tallies:
    """Of those whose lattices are kept. The last are held, since a large set's may not all be."""
    found, traces = own.experiments(scope), answered(scope.traces)
    if found.tallies is None or list(found.tallies.policies) != policies:
        kept = kept_for(traces, len(traces) - 1, runs[-1], policies)
        usable = [one for one in policies if one is policies[0] or kept[one.slots(runs[-1])]]
        if found.tallies is None or list(found.tallies.policies) != usable:
            found.tallies = tally(traces, all_kept(traces, runs, usable), usable)
    return found.tallies


def _view(own: Workspace, scope: str, spec: str) -> PolicyView:
    opened, policy = own.scope(scope), parse(spec, files=False)
    runs, traces = _runs(own, opened), answered(opened.traces)

    def make() -> PolicyView:
        if not runs or not (lattices := kept_for(traces, 0, runs[0], [policy]).popitem()[1]):
            raise UserError("This answer's lattices are no longer kept. Open it, and draft again.")
        return PolicyView(PagedTrace(traces.only([0])).text, runs[0], policy, lattices)

    return own.policy_views.get((opened.key, spec, repr(runs and runs[0])), make)


CALLS = (exact, policy_outline, policy_page, draft_everywhere, measure_costs)
