"""Signs that one figure for a whole file of counters misleads: unlike groups, and a loop."""

from collections.abc import Sequence
from functools import partial
from itertools import groupby

from dflash2.english import counted
from tracing.counters.pooling import pool
from tracing.counters.readings import CounterFile, Reading
from tracing.counters.units import unit_name

_ENOUGH_STEPS = 20
_FAR_FEWER = 0.7  # the share of the best group's accepted drafts a step
_LEAST_GAP = 0.2  # tokens a step
_NEARLY_ALL = 0.93  # of the drafts
_ORDINARY = 0.8
_SHORTEST_LOOP = 2  # readings
_FEWEST_LOOPED = 200  # accepted drafts; a few short answers may be easy


def unlike_groups(file: CounterFile) -> str | None:
    """A sentence on the best and the worst rank, model or server; None unless they differ."""
    lengths = {
        name: group.length
        for name, group in file.groups.items()
        if group.steps >= _ENOUGH_STEPS or (group.steps and not file.counted)
    }
    ranked = sorted((length, name) for name, length in lengths.items() if length)
    if len(ranked) < 2:
        return None
    low, worst = ranked[0]
    high, best = ranked[-1]
    if high - low < _LEAST_GAP or low - 1 >= _FAR_FEWER * (high - 1):
        return None
    return (
        f"A step gives {high:.2f} tokens for {best}, but {low:.2f} for {worst}, so the figure for "
        "the whole file describes neither."
    )


def possible_loop(file: CounterFile) -> str | None:
    """A sentence on the first rise from ordinary to nearly total acceptance; None if none lasts."""
    before: list[Reading] = []
    for accepts_all, run in groupby(file.readings, partial(_accepts_nearly_all, file)):
        readings = list(run)
        if not accepts_all:
            before = readings
        elif before and _is_long(file, readings):
            earlier_rate = file.rate_of(pool(before))
            if earlier_rate is not None and earlier_rate <= _ORDINARY:
                return _loop_sentence(file, readings, earlier_rate)
    return None


def _accepts_nearly_all(file: CounterFile, reading: Reading) -> bool:
    return (file.rate_of(reading) or 0) >= _NEARLY_ALL


def _is_long(file: CounterFile, readings: Sequence[Reading]) -> bool:
    whole = pool(readings)
    if file.counted and whole.accepted < _FEWEST_LOOPED:
        return False
    return whole.pooled.readings >= _SHORTEST_LOOP


def _loop_sentence(file: CounterFile, readings: Sequence[Reading], earlier_rate: float) -> str:
    whole = pool(readings)
    return (
        f"The share of accepted drafts rises from {earlier_rate:.0%} to {file.rate_of(whole):.0%} "
        f"for {counted(whole.pooled.readings, unit_name(file.unit))} in a row. The output may be "
        "stuck in a loop there, which a drafter predicts almost perfectly."
    )
