"""The calls of exact what-if. Its policies and its costs are texts in the page's address."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import NonNegativeInt

from dflash2.errors import UserError
from tracing.features import whatif
from tracing.features.whatif import draft_and_tally
from tracing.features.whatif.already_drafted import own_drafting_runs
from tracing.features.whatif.exact import usual_for
from tracing.features.whatif.kept import (
    NotKept,
    all_kept,
    kept_for,
    lacking_lattices,
    traces_with_steps,
    with_baseline,
)
from tracing.features.whatif.policies import Policy, parse_policy
from tracing.features.whatif.policy_chart import policy_charts
from tracing.features.whatif.policy_menu import menu_for, spec_from_menu
from tracing.features.whatif.policy_report import (
    policy_table,
    segment_table,
    server_settings,
    usual_rows,
)
from tracing.features.whatif.policy_view import PolicyView
from tracing.features.whatif.result import ExactWhatIf, policy_figures
from tracing.features.whatif.tallies import Tallies, tally
from tracing.format.trace import Run
from tracing.report.blocks import cautions
from tracing.report.view import ViewModel
from tracing.request.method_again import how_to_name, method_of
from tracing.runs.methods import runs_here
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.stats.cost_presets import recorded_preset
from tracing.stats.speed_caveat import speed_caveat
from tracing.ui import form
from tracing.ui.calls.cost_choices import chosen_costs
from tracing.ui.calls.work import DRAFTER_SETTINGS, experiment, place_of, start
from tracing.ui.jobs import Job
from tracing.ui.site import Site
from tracing.ui.wording import for_the_page
from tracing.ui.workspace import Scope, Workspace

_MOST_ADDED = 16
_ALL = "all"  # among the added policies, this shows every policy that was tried


def exact(
    workspace: Workspace, scope: str, more: str = "", costs: str = "", policy: str = ""
) -> ViewModel:
    """The figures of the usual policies and of `more`, with `policy` picked out in the charts.

    `figures` is null until the lattices are drafted. `missing` names policies that need others.
    """
    opened = workspace.scope(scope)
    runs = _drafting_runs(workspace, opened)
    drafting = workspace.experiments(opened).drafting
    own_drafter = _drafts_as_recorded(workspace, opened)
    about = {
        "name": opened.name,
        "traces": len(opened.whole),
        "ownDrafter": _has_own_drafter(opened),
        "obstacle": workspace.worded(_lacking_method(workspace.site, opened)),
        "redacted": opened.traces.has_redacted(),
    }
    undrafted: ViewModel = about | {"figures": None, "missing": [], "needsEstimates": True}
    if runs is None:
        return undrafted
    problems: list[str] = []
    added = _added(runs[0], more, problems)
    policies = _policies(opened, runs[0], added, own_drafter)
    try:
        tallies = _tallies(workspace, opened, runs, policies)
    except NotKept:
        return undrafted
    step_costs, choices = chosen_costs(costs, recorded_preset(opened.run.settings))
    figures = policy_figures(opened.traces, tallies, step_costs, own_drafter)
    if drafting:
        figures = replace(figures, warnings=figures.warnings + drafting.notices)
    shows_all = _ALL in _entries(more)
    wanted = [asked.spec for asked in (policies if shows_all else added)]
    controls = {
        "costs": choices,
        "widths": [runs[0].verified + 1, tallies.widest],
        "menu": [entry._asdict() for entry in menu_for(runs[0])],
        "added": _added_entries(more, added, runs[0]),
        "showsAll": shows_all,
        "problems": problems,
    }
    has_drafted = any(header.run.drafter for header in opened.traces.headers)
    return about | {
        "figures": _report(figures, wanted, policy, workspace.site) | controls,
        "missing": [asked.label(runs[0]) for asked in policies if asked.spec not in tallies.steps],
        # Another drafter's exact figures do not replace the estimates for the run's own.
        "needsEstimates": has_drafted and not own_drafter,
    }


def _report(figures: ExactWhatIf, wanted: list[str], policy: str, site: Site) -> ViewModel:
    """The advice, charts and tables of the usual rows and the `wanted` ones."""
    names = [row.policy for row in figures.policies]
    picked = policy if policy in names else names[0]
    shown = [*usual_rows(figures), *wanted, picked]
    tokens_chart, *speed_charts = policy_charts(figures, shown)
    return {
        "picked": picked,
        "policies": names,
        "advice": for_the_page(figures.advice.text, site).splitlines(),
        "settings": server_settings(figures),
        "cautions": for_the_page(cautions(figures.warnings), site),
        "chart": tokens_chart,
        "speedChart": speed_charts[0] if speed_charts else None,
        "table": policy_table(figures, shown),
        "segments": segment_table(figures, [picked]),
    }


def name_policies(workspace: Workspace, scope: str, more: str, kind: str, text: str) -> ViewModel:
    """The names of the policies that the form asks to add to `more`, or what is wrong with it.

    `text` is the number for a `kind` from the menu. With no `kind`, it holds typed names.
    """
    runs = _drafting_runs(workspace, workspace.scope(scope))
    if runs is None:
        raise UserError("Draft at every position first.")
    problems: list[str] = []
    try:
        typed = spec_from_menu(kind, text, runs[0]) if kind else text
    except UserError as error:
        return {"names": [], "problem": error.message}
    names = [policy.spec for policy in _added(runs[0], typed, problems)]
    if not names and not problems:
        problems.append("Type a policy's name, such as tree:11.")
    elif len({*names, *_entries(more)} - {_ALL}) > _MOST_ADDED:
        problems.append(f"Only {_MOST_ADDED} policies can be added. Remove one first.")
    return {"names": names, "problem": " ".join(problems)}


def cost_choices(workspace: Workspace, costs: str) -> ViewModel:
    """What the form of costs shows for this text, which also says what is wrong with it."""
    _, choices = chosen_costs(costs, None)
    return choices


def policy_outline(workspace: Workspace, scope: str, policy: str) -> ViewModel:
    """The head and outline of an answer as a policy drafts it. For a set, of its first answer."""
    opening = _view(workspace, scope, policy).opening()
    if len(workspace.scope(scope).traces) > 1:
        opening["head"]["notices"].append(
            "This is the first answer only. The figures above count every answer."
        )
    return opening


def policy_page(workspace: Workspace, scope: str, policy: str, number: NonNegativeInt) -> ViewModel:
    """A page of the steps that a policy takes."""
    return _view(workspace, scope, policy).page(number)


def draft_everywhere(
    workspace: Workspace, scope: str, more: str, settings: form.Values
) -> ViewModel | None:
    """Start drafting at every position, for the usual policies and for `more`.

    A trace whose own drafter cannot run here gets the one in Settings.
    """
    opened, changes = experiment(workspace, scope)
    if not _has_own_drafter(opened):
        given = form.given(workspace.site, settings)
        changes |= {key: given[key] for key in DRAFTER_SETTINGS}
    elif started := _started_method(workspace.site, opened):
        given = form.given(workspace.site, settings)
        changes |= started
        if given["drafter"] == started["drafter"]:
            changes["overrides"] = given["overrides"]

    def policies_for(runs: Sequence[Run], own_drafter: bool) -> list[Policy]:
        return _policies(opened, runs[0], _added(runs[0], more, []), own_drafter)

    def work(job: Job) -> str:
        experiments = workspace.experiments(opened)
        experiments.drafting = draft_and_tally(opened.traces, policies_for, changes, job.progress)
        experiments.tallies = experiments.drafting.tallies
        job.address = place_of(opened) | {"view": "whatif"}
        return ""

    return start(workspace, work, scope, more)


def measure_costs(workspace: Workspace, scope: str) -> ViewModel | None:
    """Start timing this machine. The costs then go into the page's address."""
    opened, changes = experiment(workspace, scope)
    experiments = workspace.experiments(opened)
    tallies = experiments.tallies
    if tallies is None:
        raise UserError("Draft at every position first.")

    def work(job: Job) -> str:
        used = changes | _started_method(workspace.site, opened)
        if experiments.drafting:
            used = dict(experiments.drafting.changes)
        costs = whatif.measure_costs(opened.traces, tallies.widest, used, job.progress)
        job.address = place_of(opened) | {"view": "whatif", "costs": str(costs)}
        return speed_caveat(["transformers"])

    return start(workspace, work, scope)


def _has_own_drafter(scope: Scope) -> bool:
    return all(runs_here(header.run) for header in scope.traces.headers)


def _drafts_as_recorded(workspace: Workspace, scope: Scope) -> bool:
    """Whether the lattices are those of the traces' own drafter, as it was then."""
    drafting = workspace.experiments(scope).drafting
    return drafting.own_drafter if drafting else _has_own_drafter(scope)


def _started_method(site: Site, scope: Scope) -> dict[str, Any]:
    """The options of the method that the app was started with, if it drafted all the traces."""
    models = site.options.models
    names = {method_of(header.run) for header in scope.traces.headers}
    if models.own_method is None or names != {models.own_method}:
        return {}
    return {"drafter": models.own_method, "overrides": models.overrides}


def _lacking_method(site: Site, scope: Scope) -> str:
    """What to tell the owner if the traces need a method that the app was not started with."""
    if not site.owner_runs or not _has_own_drafter(scope) or _started_method(site, scope):
        return ""
    names = [name for header in scope.traces.headers if (name := method_of(header.run))]
    return how_to_name(names[0]) if names else ""


def _drafting_runs(workspace: Workspace, scope: Scope) -> Sequence[Run] | None:
    """The run by which each answer's lattices are drafted, or None if no drafter is known yet."""
    if drafting := workspace.experiments(scope).drafting:
        return drafting.runs
    return own_drafting_runs(scope.traces) if _has_own_drafter(scope) else None


def _policies(scope: Scope, run: Run, added: list[Policy], own_drafter: bool) -> list[Policy]:
    """The baseline, the usual policies and the added ones."""
    usual = usual_for(traces_with_steps(scope.traces), run, own_drafter)
    return with_baseline(run, [*usual, *added])


def _entries(typed: str) -> list[str]:
    """The names in a typed list of policies, each once."""
    typed = re.sub(r":\s+", ":", typed)  # "tree: 8" is one policy
    return list(dict.fromkeys(re.findall(r"[^,;\s]+", typed)))


def _added_entries(typed: str, added: list[Policy], run: Run) -> list[ViewModel]:
    """Each typed policy's name and label. The mistyped are among them, so they can be removed."""
    labels = {policy.spec: policy.label(run) for policy in added}
    names = [name for name in _entries(typed) if name != _ALL]
    return [{"name": name, "label": labels.get(name, name)} for name in names]


def _added(run: Run, typed: str, problems: list[str]) -> list[Policy]:
    """The policies that were typed. Mistakes are added to `problems`."""
    specs = [spec for spec in _entries(typed) if spec != _ALL]
    if len(specs) > _MOST_ADDED:
        problems.append(f"Only {_MOST_ADDED} policies can be added.")
    added = []
    for spec in specs[:_MOST_ADDED]:
        try:
            policy = parse_policy(spec, files=False)
            policy.slots(run)  # this refuses a policy that does not fit the run
            added.append(policy)
        except UserError as error:
            problems.append(error.message)
    return added


def _tallies(
    workspace: Workspace, scope: Scope, runs: Sequence[Run], policies: list[Policy]
) -> Tallies:
    """The tallies of the baseline, and of the other policies whose lattices are kept.

    The last tallies are held and used again, since a large set's lattices may not all be kept.
    """
    experiments = workspace.experiments(scope)
    traces = traces_with_steps(scope.traces)
    if experiments.tallies is not None and list(experiments.tallies.policies) == policies:
        return experiments.tallies
    missing = lacking_lattices(traces, runs, policies[1:])
    usable = [policy for policy in policies if policy not in missing]
    if experiments.tallies is None or list(experiments.tallies.policies) != usable:
        experiments.tallies = tally(traces, all_kept(traces, runs, usable), usable)
    return experiments.tallies


def _view(workspace: Workspace, scope: str, spec: str) -> PolicyView:
    """The scope's first answer as a policy drafts it."""
    opened = workspace.scope(scope)
    policy = parse_policy(spec, files=False)
    runs = _drafting_runs(workspace, opened)
    traces = traces_with_steps(opened.traces)
    run = runs[0] if runs else None

    def make() -> PolicyView:
        if run is not None:
            (lattices,) = kept_for(traces, 0, run, [policy]).values()
            if lattices:
                text = PagedTrace(traces.only([0])).text
                return PolicyView(text, run, policy.fitted_to(run), lattices)
        raise UserError("This answer's lattices are no longer kept. Open it, and draft again.")

    return workspace.policy_views.get((opened.key, spec, repr(run)), make)


CALLS = (
    exact,
    name_policies,
    cost_choices,
    policy_outline,
    policy_page,
    draft_everywhere,
    measure_costs,
)
