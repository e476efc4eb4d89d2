"""Timing the target at each verify width, for the speed estimates."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from dflash2.errors import UserError
from tracing.engines.interface import Progress, silent
from tracing.engines.model_cache import MODELS
from tracing.engines.replaying import check_replayable
from tracing.features.whatif.kept import traces_with_steps
from tracing.format.trace import Trace
from tracing.request.options import options_from
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs
from tracing.stats.hindsight import steady_steps
from tracing.stats.intervals import student_t

_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128)
_ROUNDS = 9


def calibrate(
    traces: TraceSet, changes: Mapping[str, Any], progress: Progress = silent
) -> list[float]:
    """Measure `run.verify_seconds` on this machine, halfway through the first answer."""
    from dflash2.timing.step_costs import verify_seconds

    first = traces.load(0)
    slots_by_trace = _full_blocks(traces)
    options = options_from(first, {**changes, "drafter": "none"})  # only the target is timed
    _check_timed(traces, slots_by_trace)
    with MODELS.pytorch(options, progress) as engine:
        check_replayable(engine, first)
        if (here := engine.describe(options.settings).device) != first.run.device:
            raise UserError(
                f"The trace was timed on {first.run.device}, and this is {here}. "
                "Record the prompt again here."
            )
        progress("Timing the target at each verify width", None)
        context = first.text_ids[: first.steps[len(first.steps) // 2].position]
        seconds_by_width = verify_seconds(engine.target, context, max(slots_by_trace) + 1)
    return [round(seconds, 6) for seconds in seconds_by_width]


def _full_blocks(traces: TraceSet) -> list[int]:
    """The drafts in each trace's full block. A user's method need never fill all its slots."""
    widest = traces.steps("slots").groupby("trace").slots.max()
    return [
        int(widest.get(number, 0)) if header.run.is_own_method else header.run.slots
        for number, header in enumerate(traces.headers)
    ]


def _check_timed(traces: TraceSet, slots_by_trace: list[int]) -> None:
    """Refuse traces whose own timings cannot give a speed estimate."""
    all_drafted = all(slots_by_trace)
    if not all_drafted or traces.steps("seconds").dropna()["trace"].nunique() < len(traces):
        raise UserError(
            "A speed estimate needs a drafter's recorded timings, which replays, plain decoding "
            "and vLLM traces lack. For vLLM, measure with `dflash2-lens bench`."
        )
    steady = steady_steps(traces)
    has_full_block = steady.slots == np.array(slots_by_trace)[steady["trace"]]
    if not has_full_block.any():
        raise UserError(
            "A speed estimate needs two steps with a full block, since the first warms up. "
            "Record a longer answer."
        )


def measure_costs(
    traces: TraceSet, widest: int, changes: Mapping[str, Any], progress: Progress = silent
) -> Costs:
    """Time the transformers engine's steps on this machine, halfway through the first answer."""
    from dflash2.timing.step_costs import draft_seconds, verify_rounds

    trace = traces_with_steps(traces).load(0)
    options = options_from(trace, changes)
    with MODELS.pytorch(options, progress) as engine:
        assert engine.proposer is not None
        check_replayable(engine, trace)
        progress("Timing the target at each verify width", None)
        run = engine.describe(options.settings)
        widest = max(2, widest)
        widths = sorted({n for n in (*_WIDTHS, run.verified + 1, widest) if n <= widest})
        room = (engine.context or np.inf) - widest - len(widths) * (_ROUNDS + 1)
        context = _text_to_halfway(trace, room)
        verify_ms = 1000 * np.array(verify_rounds(engine.target, context, widths, _ROUNDS))
        draft = draft_seconds(engine.target, engine.proposer, context, run.slots, run.selector)
    # Each round gives a ratio for each pair of neighbouring widths.
    log_ratios = np.diff(np.log(verify_ms), axis=0)
    spread = np.median(log_ratios.std(axis=1, ddof=1))
    error = float(student_t(_ROUNDS - 1) * spread / _ROUNDS**0.5)
    median_ms = dict(zip(widths, np.median(verify_ms, 1).tolist(), strict=True))
    return Costs(median_ms, 1000 * draft, error)


def _text_to_halfway(trace: Trace, room: float) -> list[int]:
    """The prompt and half of the answer, cut to `room` tokens but never to none."""
    text = trace.text_ids[: len(trace.text_ids) - len(trace.output.token_ids) // 2]
    return text[: int(max(1, min(len(text), room)))]
