"""Why a step ended, in one plain sentence."""

from tracing.format.tokens import label
from tracing.format.trace import Step, Trace
from tracing.runs.tables.outcomes import Outcome, acceptance_probability, ahead_of, pick_values
from tracing.runs.tables.trace_set import TraceSet, once_a_set


def step_outcomes(one: TraceSet, trace: Trace, first: int = 0) -> list[Outcome]:
    """From the tables of a set of one trace. `trace` may hold only some steps, from `first` on."""
    (steps,) = one.by_trace("steps", ("cause", "length", "wanted_id", "wanted_rank"))
    columns, text = steps.slice(first, len(trace.steps)).to_pydict().values(), trace.text_ids
    rows = enumerate(zip(trace.steps, *columns, strict=True), first)
    return [
        Outcome(cause, length, wanted, rank, rescued_slots(one).get(i, ()), ahead_of(step, text))
        for i, (step, cause, length, wanted, rank) in rows
    ]


@once_a_set
def rescued_slots(one: TraceSet) -> dict[int, tuple[int, ...]]:
    """By step, for a set of one trace."""
    found: dict[int, tuple[int, ...]] = {}
    for index, slot in one.slots("slot", only="rescue")[["step", "slot"]].to_numpy().tolist():
        found[index] = (*found.get(index, ()), slot)
    return found


def sentence(trace: Trace, step: Step, outcome: Outcome) -> str:
    def named(token: int | None) -> str:
        return "nothing" if token is None else f"“{label(token, trace.tokens[token])}”"

    slot, cause, wanted = step.accepted, outcome.cause, named(outcome.wanted)
    if cause == "stopped" and trace.output.stop_string:
        return f"Last step: the answer reached the stop string {trace.output.stop_string!r}."
    if cause == "stopped":
        reasons = {"stop": "the target ended its answer", "length": "the length limit was reached"}
        return f"Last step: {reasons.get(trace.output.finish_reason or '', 'the text ends here')}."
    if cause == "plain":
        return f"Nothing was drafted: one pass of the target gave one token, {wanted}."
    if cause == "all accepted":
        drafts = "The one draft was" if slot == 1 else f"All {slot} drafts were"
        return f"{drafts} accepted, and the target added {wanted} as a bonus."
    drafted = named(step.path[slot])
    start = (
        f"In slot {slot} the {'text has' if trace.kind == 'replay' else 'target wanted'} {wanted}"
    )
    if cause == "penalized" and step.unpenalized:
        if trace.run.sampling.temperature == 0:
            return (
                f"{start}. The drafted {drafted} was its first choice until a penalty lowered it."
            )
        return (
            f"In slot {slot} a penalty lowered the p of {drafted} from "
            f"{step.unpenalized[slot]:.3g} to {pick_values(step, slot).p:.3g}, and {wanted} "
            "replaced it."
        )
    if cause == "lost the draw":
        values = pick_values(step, slot)
        chance = acceptance_probability(values)
        odds = f"p = {values.p:.3g}"
        if chance is not None:
            odds += f" and q = {values.q:.3g}, an acceptance probability of {100 * chance:.3g}%"
        return f"In slot {slot} {drafted} had {odds}; it lost the draw, and {wanted} replaced it."
    if cause == "overruled":
        mover = "selector" if trace.run.candidate_walk else "Markov term"
        return f"{start}, the drafter's first choice, but the {mover} moved off it to {drafted}."
    if cause == "not picked":
        return f"{start}, candidate {outcome.wanted_rank}, but the walk took {drafted}."
    if cause == "not a candidate" and step.candidates:
        if len(step.candidates[slot]) == 1:
            return f"{start}, but the only candidate was {drafted}."
        return f"{start}, which was not among the {len(step.candidates[slot])} candidates."
    return f"{start}, not the drafted {drafted}; the trace holds too little to say why."
