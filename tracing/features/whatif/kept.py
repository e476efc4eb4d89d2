"""Exact what-if from the lattices that are kept, with no model."""

from collections.abc import Iterable, Iterator, Sequence

from dflash2.errors import UserError
from dflash2.proposers import METHODS
from tracing.features.whatif import lattices
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy, baseline
from tracing.features.whatif.tallies import Drafted
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet, once_a_set


class NotKept(UserError):
    """Some lattices have yet to be drafted."""


@once_a_set
def answered(traces: TraceSet) -> TraceSet:
    """Those with a step."""
    if not (numbers := traces.answered_numbers()):
        raise UserError("No trace has steps, so there is nothing to draft along.")
    return traces.only(numbers)


def can_draft(run: Run) -> bool:
    """Whether the transformers engine runs this run's drafter."""
    return run.drafter is not None and run.method in METHODS


def with_baseline(run: Run, policies: Iterable[Policy]) -> list[Policy]:
    found: dict[str, Policy] = {}
    for policy in (baseline(run), *policies):
        if found.setdefault(policy.spec, policy) != policy:
            raise UserError(f"Two policies have the name {policy.spec}. Give each its own.")
    return list(found.values())


def kept_for(
    traces: TraceSet, number: int, run: Run, policies: Sequence[Policy]
) -> dict[int, AnswerLattices | None]:
    """By slots, what these policies need of one trace."""
    header, file = traces.headers[number], traces.path(number)
    sizes = sorted({policy.slots(run) for policy in policies})
    return {size: lattices.find(lattices.key_of(header, run, size), file) for size in sizes}


def all_kept(
    traces: TraceSet, runs: Sequence[Run], policies: Sequence[Policy]
) -> Iterator[Drafted]:
    for number, run in enumerate(runs):
        found = kept_for(traces, number, run, policies)
        if len(present := {size: x for size, x in found.items() if x}) < len(found):
            raise NotKept("These lattices have not been drafted, or are no longer kept.")
        yield number, run, present
