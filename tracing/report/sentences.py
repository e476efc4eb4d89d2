"""Why a step ended, in one plain sentence."""

from tracing.format.tokens import label
from tracing.format.trace import Step, Trace
from tracing.runs.methods import walks
from tracing.runs.tables.outcomes import Outcome, acceptance_probability, ahead_of, pick_values
from tracing.runs.tables.trace_set import TraceSet, cached_per_set

_WHY_IT_FINISHED = {"stop": "the target ended its answer", "length": "the length limit was reached"}


def step_outcomes(tables: TraceSet, trace: Trace, first: int = 0) -> list[Outcome]:
    """The outcome of each of a trace's steps, read from `tables`, a set of only that trace.

    `trace` may hold only some steps, from `first` on.
    """
    (steps,) = tables.by_trace("steps", ("cause", "length", "wanted_id", "wanted_rank"))
    columns = steps.slice(first, len(trace.steps)).to_pydict().values()
    rows = zip(trace.steps, *columns, strict=True)
    text = trace.text_ids
    outcomes = []
    for index, (step, cause, length, wanted, rank) in enumerate(rows, first):
        rescues = rescued_slots(tables).get(index, ())
        outcomes.append(Outcome(cause, length, wanted, rank, rescues, ahead_of(step, text)))
    return outcomes


@cached_per_set
def rescued_slots(tables: TraceSet) -> dict[int, tuple[int, ...]]:
    """The slots that were rescued, by step, in a set of one trace."""
    by_step: dict[int, tuple[int, ...]] = {}
    for index, slot in tables.slots("slot", only="rescue")[["step", "slot"]].to_numpy().tolist():
        by_step[index] = (*by_step.get(index, ()), slot)
    return by_step


def sentence(trace: Trace, step: Step, outcome: Outcome) -> str:
    """Say why a step ended."""
    wanted = _quoted(trace, outcome.wanted)
    if outcome.cause == "stopped":
        if trace.output.stop_string:
            return f"Last step: the answer reached the stop string {trace.output.stop_string!r}."
        reason = _WHY_IT_FINISHED.get(trace.output.finish_reason or "", "the text ends here")
        return f"Last step: {reason}."
    if outcome.cause == "plain":
        return f"Nothing was drafted: one pass of the target gave one token, {wanted}."
    if outcome.cause == "all accepted":
        drafts = "The one draft was" if step.accepted == 1 else f"All {step.accepted} drafts were"
        return f"{drafts} accepted, and the target added {wanted} as a bonus."
    return _rejection(trace, step, outcome, wanted)


def _quoted(trace: Trace, token: int | None) -> str:
    return "nothing" if token is None else f"“{label(token, trace.tokens[token])}”"


def _rejection(trace: Trace, step: Step, outcome: Outcome, wanted: str) -> str:
    """Say why the draft after the accepted ones was rejected. `wanted` took its place."""
    slot = step.accepted
    cause = outcome.cause
    drafted = _quoted(trace, step.path[slot])
    judge = "text has" if trace.kind == "replay" else "target wanted"
    start = f"In slot {slot} the {judge} {wanted}"
    values = pick_values(step, slot)
    if cause == "penalized":
        if trace.run.sampling.temperature == 0:
            return (
                f"{start}. The drafted {drafted} was its first choice until a penalty lowered it."
            )
        fall = ""
        if step.unpenalized and values.p is not None:
            fall = f" from {step.unpenalized[slot]:.3g} to {values.p:.3g}"
        return (
            f"In slot {slot} a penalty lowered the p of {drafted}{fall}, and {wanted} replaced it."
        )
    if cause == "lost the draw":
        if values.p is None:  # redacted
            return f"In slot {slot} {drafted} lost the draw, and {wanted} replaced it."
        chance = acceptance_probability(values)
        odds = f"p = {values.p:.3g}"
        if chance is not None:
            odds += f" and q = {values.q:.3g}, an acceptance probability of {100 * chance:.3g}%"
        return f"In slot {slot} {drafted} had {odds}; it lost the draw, and {wanted} replaced it."
    if cause == "overruled":
        mover = "selector" if trace.run.candidate_walk else "Markov term"
        return f"{start}, the drafter's first choice, but the {mover} moved off it to {drafted}."
    if cause == "not picked":
        chooser = "walk" if walks(trace.run) else "drafter"
        return f"{start}, candidate {outcome.wanted_rank}, but the {chooser} took {drafted}."
    if cause == "not a candidate" and step.candidates:
        if len(step.candidates[slot]) == 1:
            return f"{start}, but the only candidate was {drafted}."
        return f"{start}, which was not among the {len(step.candidates[slot])} candidates."
    return f"{start}, not the drafted {drafted}; the trace holds too little to say why."
