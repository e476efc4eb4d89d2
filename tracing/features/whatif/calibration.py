"""Timing the target at each verify width, for the speed estimates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.features.whatif.costs import Costs
from tracing.features.whatif.kept import answered
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.hindsight import steady_steps
from tracing.stats.intervals import student_t

_WIDTHS, _ROUNDS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128), 9


def calibrate(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[float]:
    """`run.verify_seconds` as measured here, halfway through the first answer."""
    from dflash2.timing.step_costs import verify_seconds

    first, widths = traces.load(0), [header.run.slots for header in traces.headers]
    options = options_from(first, changes)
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
        check_replayable(engine, first)
        if (here := engine.describe(options.settings).device) != first.run.device:
            raise UserError(
                f"The trace was timed on {first.run.device}, and this is {here}. "
                "Record the prompt again here."
            )
        progress("Timing the target at each verify width", None)
        context = first.text_ids[: first.steps[len(first.steps) // 2].position]
        seconds = verify_seconds(engine.target, context, max(widths) + 1)
    return [round(x, 6) for x in seconds]


def measure_costs(
    traces: TraceSet, widest: int, changes: Mapping[str, Any], progress: Progress = silent
) -> Costs:
    """Of the transformers engine here, halfway through the first answer."""
    from dflash2.timing.step_costs import draft_seconds, verify_rounds

    trace = answered(traces).load(0)
    options = options_from(trace, changes)
    with MODELS.pytorch(options, progress) as engine:
        assert engine.proposer is not None
        check_replayable(engine, trace)
        progress("Timing the target at each verify width", None)
        run, widest = engine.describe(options.settings), max(2, widest)
        widths = sorted({n for n in (*_WIDTHS, run.verified + 1, widest) if n <= widest})
        context = trace.text_ids[: len(trace.text_ids) - len(trace.output.token_ids) // 2]
        room = (engine.context or np.inf) - widest - len(widths) * (_ROUNDS + 1)
        context = context[: int(max(1, min(len(context), room)))]
        times = 1000 * np.array(verify_rounds(engine.target, context, widths, _ROUNDS))
        draft = draft_seconds(engine.target, engine.proposer, context, run.slots, run.selector)
    # Each round gives a ratio for each pair of neighbouring widths.
    spread = np.median(np.diff(np.log(times), axis=0).std(axis=1, ddof=1))
    error = float(student_t(_ROUNDS - 1) * spread / _ROUNDS**0.5)
    return Costs(dict(zip(widths, np.median(times, 1).tolist(), strict=True)), 1000 * draft, error)
