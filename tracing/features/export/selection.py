"""Which of a set's traces go into its page: a lattice is large, so only a few can."""

from itertools import chain

from tracing.features.viewer.details import set_table
from tracing.report.blocks import Block, table
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.summary import length_by_trace

MOST_TRACES, MOST_STEPS = 12, 2000


def selection(traces: TraceSet) -> dict[int, str]:
    """Trace numbers, each with the reason for it. One trace alone is always whole."""
    sizes = [header.steps for header in traces.headers]
    if len(sizes) == 1 or (len(sizes) <= MOST_TRACES and sum(sizes) <= MOST_STEPS):
        return dict.fromkeys(range(len(sizes)), "")
    lengths = {number: x for number, x in enumerate(length_by_trace(traces)) if x is not None}
    ranked = sorted(lengths, key=lengths.__getitem__)
    middle = sorted(range(len(ranked)), key=lambda place: abs(place - (len(ranked) - 1) / 2))
    chosen: dict[int, str] = {}
    room = MOST_STEPS
    for place in chain(*((n, middle[n], len(ranked) - 1 - n) for n in range(len(ranked)))):
        number = ranked[place]
        if number not in chosen and sizes[number] <= room and len(chosen) < MOST_TRACES:
            chosen[number] = f"{place + 1:,} of {len(ranked):,}"
            room -= sizes[number]
    return chosen


def selection_report(traces: TraceSet, chosen: dict[int, str]) -> list[Block]:
    everything = set_table(traces)
    if len(chosen) == len(traces):
        return [everything]
    numbers = sorted(chosen, key=lambda number: everything["rows"][number][2])
    rows = [[*everything["rows"][number][:4], chosen[number]] for number in numbers]
    note = (
        f"The charts cover all {len(traces):,} traces. A page holds the lattices of at most "
        f"{MOST_TRACES} traces and {MOST_STEPS:,} steps, taken in turn from the lowest, the middle "
        "and the highest acceptance lengths. Export any other trace by itself."
    )
    columns = (*everything["columns"][:4], "Place, from the lowest")
    title = f"The {len(chosen)} traces in this page"
    return [
        table(title, note, columns, rows, opens=numbers, wide=True),
        everything | {"opens": None, "note": "Click a heading to sort."},
    ]
