"""The calls that look inside the drafter, and that switch a part of it off."""

from pydantic import NonNegativeInt

from dflash2.errors import UserError
from tracing.features.inside import ablating, has_insides, with_insides
from tracing.report.inside_view import inside_view
from tracing.report.view import ViewModel
from tracing.ui.calls.work import experiment, start
from tracing.ui.jobs import Job
from tracing.ui.workspace import Workspace

_AHEAD = 8  # steps. Reading the context is the slow part, and the arrows lead to these next.


def inside(own: Workspace, scope: str, step: NonNegativeInt) -> ViewModel:
    """What has been worked out so far, and the `parts` that can be switched off."""
    opened = own.scope(scope)
    found, run = own.experiments(opened), opened.trace.header.run
    if step >= opened.trace.header.steps:
        raise UserError("The trace has no such step. Reload the page.")
    settings, parts = run.drafter_settings, []
    if has_insides(run) and not run.ablation:
        parts = ["convolution"] * (run.method == "dflash2")
        parts += [f"layer:{layer}" for layer in settings.get("target_layer_ids", ())]
    return {
        "possible": has_insides(run),
        "found": found.seen and inside_view(found.seen, found.seen.steps[step]),
        "parts": parts,
        "ablation": found.ablation and found.ablation.view(step),
    }


def look_inside(own: Workspace, scope: str, step: NonNegativeInt) -> ViewModel | None:
    opened, changes = experiment(own, scope)

    def work(job: Job) -> str:
        found = own.experiments(opened)
        trace = found.seen or opened.traces.load(0)
        later = enumerate(trace.steps[step + 1 : step + _AHEAD], step + 1)
        steps = [step, *(index for index, one in later if one.path)]
        found.seen = with_insides(trace, steps, changes, job.listener())
        return ""

    return start(own, work, scope, step)


def ablate(own: Workspace, scope: str, part: str) -> ViewModel | None:
    opened, changes = experiment(own, scope)

    def work(job: Job) -> str:
        found = own.experiments(opened)
        source = opened.traces.load(0)
        found.ablation = ablating.ablate(source, part, changes, job.listener(), found.ablation)
        return ""

    return start(own, work, scope, part)


CALLS = (inside, look_inside, ablate)
