"""The calls that look inside the drafter, and that switch a part of it off."""

from pydantic import NonNegativeInt

import tracing.features.inside
from dflash2.errors import UserError
from tracing.features.inside import has_insides, with_insides
from tracing.format.trace import Run
from tracing.report.inside_view import inside_view
from tracing.report.view import ViewModel
from tracing.ui.calls.work import experiment, start
from tracing.ui.jobs import Job
from tracing.ui.workspace import Workspace

# Reading the context is the slow part, so the steps that the arrows lead to next are done as well.
_STEPS_AT_ONCE = 8


def inside(workspace: Workspace, scope: str, step: NonNegativeInt) -> ViewModel:
    """What has been worked out of a step so far, and the `parts` that can be switched off."""
    opened = workspace.scope(scope)
    experiments = workspace.experiments(opened)
    header = opened.trace.header
    if step >= header.steps:
        raise UserError("The trace has no such step. Reload the page.")
    trace = experiments.with_insides
    ablation = experiments.ablation
    return {
        "possible": has_insides(header.run),
        "found": None if trace is None else inside_view(trace, trace.steps[step]),
        "parts": [] if header.redaction else _parts_to_switch_off(header.run),
        "ablation": None if ablation is None else ablation.view(step),
    }


def _parts_to_switch_off(run: Run) -> list[str]:
    if not has_insides(run) or run.ablation:
        return []
    layer_ids = run.drafter_settings.get("target_layer_ids")  # a file may hold anything here
    if not isinstance(layer_ids, list | tuple):
        layer_ids = ()
    layers = [f"layer:{layer}" for layer in layer_ids]
    return ["convolution", *layers] if run.method == "dflash2" else layers


def look_inside(workspace: Workspace, scope: str, step: NonNegativeInt) -> ViewModel | None:
    """Start working out the insides of a step, and of the few after it."""
    opened, changes = experiment(workspace, scope)

    def work(job: Job) -> str:
        experiments = workspace.experiments(opened)
        trace = experiments.with_insides or opened.traces.load(0)
        later = enumerate(trace.steps[step + 1 : step + _STEPS_AT_ONCE], step + 1)
        steps = [step, *(index for index, later_step in later if later_step.path)]
        experiments.with_insides = with_insides(trace, steps, changes, job.listener())
        return ""

    return start(workspace, work, scope, step)


def ablate(workspace: Workspace, scope: str, part: str) -> ViewModel | None:
    """Start replaying the trace with one part of the drafter switched off."""
    opened, changes = experiment(workspace, scope)

    def work(job: Job) -> str:
        experiments = workspace.experiments(opened)
        source = opened.traces.load(0)
        experiments.ablation = tracing.features.inside.ablate(
            source, part, changes, job.listener(), experiments.ablation
        )
        return ""

    return start(workspace, work, scope, part)


CALLS = (inside, look_inside, ablate)
