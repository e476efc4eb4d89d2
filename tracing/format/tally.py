"""What a trace's acceptance length is counted from. Every figure for a whole trace starts here."""

from tracing.format.trace import Step, Tally, Trace


def is_estimate(trace: Trace) -> bool:
    """Whether it is a replay that holds only the steps at its source's anchors.

    A logged answer has no anchors, so its replay's steps are the drafter's own.
    """
    return trace.kind == "replay" and trace.logged is None and trace.own_steps is None


def step_length(trace: Trace, step: Step) -> int:
    """The tokens that a step gave. In a replay, those that its own drafts would have given."""
    if trace.kind == "run":
        return len(step.emitted)
    if is_estimate(trace):
        return step.accepted + 1  # as the releases that stored such replays counted
    text_length = len(trace.prompt.token_ids) + len(trace.output.token_ids)
    return min(step.accepted + 1, text_length - 1 - step.position)


def tally_of(trace: Trace) -> Tally:
    """The tokens and steps behind a trace's acceptance length.

    An excerpt's are those of the whole trace. If it lacks them, they are its own.
    """
    if trace.excerpt and trace.excerpt.whole:
        return trace.excerpt.whole.tally
    lengths = trace.own_steps or [step_length(trace, step) for step in trace.steps]
    return Tally(tokens=sum(lengths), steps=len(lengths), estimate=is_estimate(trace))
