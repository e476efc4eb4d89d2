"""Which trace of one run answers the same prompt as which trace of another."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence

from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet

# A prompt may come several times in a run. Its likeliest partner is sought first.
_LIKENESSES: tuple[Callable[[Header], Hashable], ...] = (
    lambda header: (header.asked, header.text),
    lambda header: (header.asked, header.prompt, header.run.seed),
    lambda header: (header.asked, header.prompt),
    lambda header: header.asked,
)


def shared_prompts(runs: Sequence[TraceSet]) -> list[list[int]]:
    """For each run, its traces of the prompts that every run answers, in the first run's order."""
    partners = [_partners(runs[0], run) for run in runs]
    shared = [
        number
        for number in runs[0].answered_numbers()
        if all(number in by_number for by_number in partners)
    ]
    return [[by_number[number] for number in shared] for by_number in partners]


def _partners(first: TraceSet, other: TraceSet) -> dict[int, int]:
    """For each trace of `first` that has one, the number of its partner in `other`."""
    partners: dict[int, int] = {}
    for likeness in _LIKENESSES:
        taken = set(partners.values())
        free: dict[Hashable, deque[int]] = defaultdict(deque)
        for number in other.answered_numbers():
            if number not in taken:
                free[likeness(other.headers[number])].append(number)
        for number in first.answered_numbers():
            alike = free[likeness(first.headers[number])]
            if alike and number not in partners:
                partners[number] = alike.popleft()
    return partners
