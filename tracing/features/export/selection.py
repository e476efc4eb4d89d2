"""Which of a set's traces go into its page: a lattice is large, so only a few can."""

from collections.abc import Iterator

from dflash2.english import counted
from tracing.features.viewer.details import set_table
from tracing.report.blocks import Block, table
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.summary import length_by_trace

MOST_TRACES = 12
MOST_STEPS = 2000
_LAST_COLUMNS = 3  # of the set's table, which the table of the chosen traces leaves out


def selection(traces: TraceSet) -> dict[int, str]:
    """The numbers of the traces that go into the page, each with its place by acceptance length.

    If all of them fit, the places are empty. One trace alone always fits.
    """
    sizes = [header.steps for header in traces.headers]
    if len(sizes) == 1 or (len(sizes) <= MOST_TRACES and sum(sizes) <= MOST_STEPS):
        return dict.fromkeys(range(len(sizes)), "")
    lengths = {
        number: length
        for number, length in enumerate(length_by_trace(traces))
        if length is not None
    }
    ranked = sorted(lengths, key=lambda number: lengths[number])
    chosen: dict[int, str] = {}
    room = MOST_STEPS
    for place in _low_middle_and_high(len(ranked)):
        number = ranked[place]
        if number not in chosen and sizes[number] <= room and len(chosen) < MOST_TRACES:
            chosen[number] = f"{place + 1:,} of {len(ranked):,}"
            room -= sizes[number]
    return chosen


def _low_middle_and_high(count: int) -> Iterator[int]:
    """Yield places in a ranking, in turn from its bottom, its middle and its top. They repeat."""
    from_the_middle = sorted(range(count), key=lambda place: abs(place - (count - 1) / 2))
    for turn in range(count):
        yield turn
        yield from_the_middle[turn]
        yield count - 1 - turn


def selection_report(traces: TraceSet, chosen: dict[int, str]) -> list[Block]:
    """The table of all traces, after one of the chosen traces if some are left out."""
    everything = set_table(traces)
    if len(chosen) == len(traces):
        return [everything]
    lengths = length_by_trace(traces)
    numbers = sorted(chosen, key=lambda number: lengths[number] or 0)
    shown = len(everything["columns"]) - _LAST_COLUMNS
    rows = [[*everything["rows"][number][:shown], chosen[number]] for number in numbers]
    note = (
        f"The charts cover all {len(traces):,} traces. A page holds the lattices of at most "
        f"{MOST_TRACES} traces and {MOST_STEPS:,} steps, taken in turn from the lowest, the middle "
        "and the highest acceptance lengths. Export any other trace by itself."
    )
    columns = (*everything["columns"][:shown], "Place, from the lowest")
    title = f"The {counted(len(chosen), 'trace')} in this page"
    return [
        table(title, note, columns, rows, opens=numbers, wide=True),
        everything | {"opens": None, "note": "Click a heading to sort."},
    ]
