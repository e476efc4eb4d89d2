"""Which of a trace's timings say something about speed."""

from tracing.format.trace import Step, Trace


def warm_up_steps(trace: Trace) -> list[Step]:
    """The first timed step of each block width, in which kernels are compiled, tuned or loaded.

    A run's very first step also gives the drafter the whole prompt.
    """
    first = {len(step.path): step for step in reversed(trace.steps) if step.timings}
    return list(first.values())


def steady_timings(trace: Trace, slots: int) -> list[dict[str, float]]:
    """The timings of the steps with so many drafts, without the one that warmed up."""
    return [step.timings for step in trace.steps if step.timings and len(step.path) == slots][1:]


def steady_decoding(trace: Trace) -> tuple[int, float]:
    """Tokens and wall seconds after the prefill, less those of the warm-up steps."""
    if trace.kind != "run" or not trace.run.decode_seconds:
        return 0, 0.0
    warm_up = warm_up_steps(trace)
    warm_up_tokens = sum(len(step.emitted) for step in warm_up)
    warm_up_seconds = sum(sum(step.timings.values()) for step in warm_up if step.timings)
    tokens = sum(len(step.emitted) for step in trace.steps) - warm_up_tokens
    seconds = trace.run.decode_seconds - warm_up_seconds
    if tokens and seconds > 0:
        return tokens, seconds
    return 0, 0.0
