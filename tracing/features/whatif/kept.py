"""Exact what-if from the lattices that are kept, with no model."""

from collections.abc import Iterable, Iterator, Sequence

from dflash2.errors import UserError
from tracing.features.whatif import lattices
from tracing.features.whatif.lattices import AnswerLattices
from tracing.features.whatif.policies import Policy, baseline, vllm_lookups
from tracing.features.whatif.tallies import Drafted
from tracing.format.trace import Run
from tracing.runs.tables.trace_set import TraceSet, cached_per_set


class NotKept(UserError):
    """Some lattices have yet to be drafted."""


@cached_per_set
def traces_with_steps(traces: TraceSet) -> TraceSet:
    """The traces that have at least one step."""
    if not (numbers := traces.answered_numbers()):
        raise UserError("No trace has steps, so there is nothing to draft along.")
    return traces.only(numbers)


def with_baseline(run: Run, policies: Iterable[Policy]) -> list[Policy]:
    """The run's own policy and then these, each once.

    After them come vLLM's ways of doing each lookup among them, since only those can be deployed.
    """
    given = [baseline(run), *policies]
    on_vllm = []
    for policy in given:
        if policy.looks_up(run):
            on_vllm += vllm_lookups(policy.drafts(run), run)
    by_spec: dict[str, Policy] = {}
    for policy in [each.fitted_to(run) for each in given + on_vllm]:
        if by_spec.setdefault(policy.spec, policy) != policy:
            raise UserError(f"Two policies have the name {policy.spec}. Give each its own.")
    return list(by_spec.values())


def kept_for(
    traces: TraceSet, number: int, run: Run, policies: Sequence[Policy]
) -> dict[int, AnswerLattices | None]:
    """The lattices that these policies need of one trace, by slots. None where none is kept."""
    header = traces.headers[number]
    file = traces.path(number)
    by_slots = {}
    for size in sorted({policy.slots(run) for policy in policies}):
        key = lattices.key_of(header, run, size)
        by_slots[size] = lattices.find(key, file)
        # Only `block:N` asks for another size than the run's, so the rows that it visits will do.
        if by_slots[size] is None and size != run.slots:
            by_slots[size] = lattices.find_shipped(lattices.visited_key(key))
    return by_slots


def lacking_lattices(
    traces: TraceSet, runs: Sequence[Run], policies: Sequence[Policy]
) -> list[Policy]:
    """The policies whose lattices are not kept, judged by the trace that is drafted last."""
    kept = kept_for(traces, len(traces) - 1, runs[-1], policies)
    return [policy for policy in policies if not kept[policy.slots(runs[-1])]]


def all_kept(
    traces: TraceSet, runs: Sequence[Run], policies: Sequence[Policy]
) -> Iterator[Drafted]:
    """Yield each trace's kept lattices for these policies, and raise `NotKept` if one lacks any."""
    for number, run in enumerate(runs):
        needed = kept_for(traces, number, run, policies)
        present = {size: answer for size, answer in needed.items() if answer}
        if len(present) < len(needed):
            raise NotKept("These lattices have not been drafted, or are no longer kept.")
        yield number, run, present
