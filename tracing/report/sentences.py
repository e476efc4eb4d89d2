"""Why a step ended, in a plain sentence or two."""

from dflash2.english import quoted
from tracing.format.tokens import label
from tracing.format.trace import Step, Trace
from tracing.report.names import pair_scorer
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
            return (
                f"Last step: the answer reached the stop string {quoted(trace.output.stop_string)}."
            )
        reason = _WHY_IT_FINISHED.get(trace.output.finish_reason or "", "the text ends here")
        return f"Last step: {reason}."
    if outcome.cause == "plain":
        return f"Nothing was drafted, so the target's pass gave one token: {wanted}."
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
    if cause == "penalized" and trace.run.sampling.temperature == 0:
        return f"{start}. The draft {drafted} was its first choice until a penalty lowered it."
    if cause == "penalized":
        return f"In slot {slot} {_penalty(step, drafted)}, and {wanted} replaced it."
    if cause == "lost the draw":
        return f"In slot {slot} {_lost_draw(step, drafted)}, and {wanted} replaced it."
    if cause == "overruled":
        scorer = pair_scorer(trace.run)
        return f"{start}. That was the drafter's first candidate, but the {scorer} chose {drafted}."
    if cause == "not picked":
        chooser = "selector" if walks(trace.run) else "drafter"
        return (
            f"{start}. That was candidate {outcome.wanted_rank}, but the {chooser} chose {drafted}."
        )
    if cause == "not a candidate" and step.candidates:
        count = len(step.candidates[slot])
        if count == 1:
            return f"{start}, but the only candidate was {drafted}."
        return f"{start}, which was not among the drafter's {count} candidates."
    return f"{start}, not the draft {drafted}. The trace holds too little to say why."


def _penalty(step: Step, drafted: str) -> str:
    """Say what a penalty did to the rejected draft, with the figures if the step has them."""
    words = f"a penalty lowered the target's probability of {drafted}"
    p = pick_values(step, step.accepted).p
    if step.unpenalized and p is not None:
        return f"{words} from {step.unpenalized[step.accepted]:.3g} to {p:.3g}"
    return words


def _lost_draw(step: Step, drafted: str) -> str:
    """Say that the rejected draft lost the draw, and with what chance if the step tells it."""
    values = pick_values(step, step.accepted)
    if values.p is None:  # redacted
        return f"{drafted} lost the draw"
    chance = acceptance_probability(values)
    if chance is None:
        return f"the target gave {drafted} a probability of {values.p:.3g}. It lost the draw"
    odds = f"{100 * chance:.3g}% chance of acceptance (p = {values.p:.3g}, q = {values.q:.3g})"
    return f"{drafted} had a {odds}. It lost the draw"
