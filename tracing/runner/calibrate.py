"""Timing the target at each verify width, for the speed estimates."""

from collections.abc import Sequence

from dflash2.errors import UserError
from tracing.analysis.timing import steady_timings
from tracing.engines.interface import Progress, silent
from tracing.format.trace import Trace
from tracing.request.options import Options
from tracing.runner.models import MODELS
from tracing.runner.replay import check_tokenizer


def calibrate(
    traces: Sequence[Trace], options: Options, progress: Progress = silent
) -> list[Trace]:
    """The traces with `run.verify_seconds` measured here, halfway through the first answer."""
    from dflash2.calibration import verify_seconds

    first = traces[0]
    if not all(t.run.slots and any(step.timings for step in t.steps) for t in traces):
        raise UserError(
            "A speed estimate needs a drafter's recorded timings, which replays, plain decoding "
            "and vLLM traces lack. For vLLM, measure with `dflash2-lens bench`."
        )
    if not any(steady_timings(t, t.run.slots) for t in traces):
        raise UserError(
            "A speed estimate needs two steps with a full block, since the first warms up. "
            "Record a longer answer."
        )
    with MODELS.pytorch(options, progress) as engine:
        check_tokenizer(engine, first)
        if (here := engine.describe(options.settings).device) != first.run.device:
            raise UserError(
                f"The trace was timed on {first.run.device}, and this is {here}. "
                "Record the prompt again here."
            )
        progress("Timing the target at each verify width", None)
        context = first.text_ids[: first.steps[len(first.steps) // 2].position]
        seconds = verify_seconds(engine.target, context, max(t.run.slots for t in traces) + 1)
    measured = {"verify_seconds": [round(x, 6) for x in seconds]}
    return [t.model_copy(update={"run": t.run.model_copy(update=measured)}) for t in traces]
