"""Timing the target at each verify width, for the speed estimates."""

import numpy as np

from dflash2.errors import UserError
from tracing.analysis.whatif import steady_steps
from tracing.engines.interface import Progress, silent
from tracing.request.options import Options
from tracing.runner.models import MODELS
from tracing.runner.replay import check_tokenizer
from tracing.tables.trace_set import TraceSet


def calibrate(traces: TraceSet, options: Options, progress: Progress = silent) -> list[float]:
    """`run.verify_seconds` as measured here, halfway through the first answer."""
    from dflash2.calibration import verify_seconds

    first, widths = traces.load(0), [header.run.slots for header in traces.headers]
    if not all(widths) or traces.steps("seconds").dropna()["trace"].nunique() < len(traces):
        raise UserError(
            "A speed estimate needs a drafter's recorded timings, which replays, plain decoding "
            "and vLLM traces lack. For vLLM, measure with `dflash2-lens bench`."
        )
    steady = steady_steps(traces)
    if not (steady.slots == np.array(widths)[steady["trace"]]).any():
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
        seconds = verify_seconds(engine.target, context, max(widths) + 1)
    return [round(x, 6) for x in seconds]
