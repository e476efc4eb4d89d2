"""Counts that run from a server's start, turned into their rises."""

from collections import OrderedDict
from collections.abc import Hashable, Mapping

_MOST_SERIES = 50_000
STARTED = "started"  # not a count, but a time that changes with each start


class RunningTotals:
    """Keeps the last counts of each series. Each restarts on its own."""

    def __init__(self) -> None:
        self._restarts = 0
        self._last: OrderedDict[Hashable, Mapping[str, float]] = OrderedDict()

    def last(self, series: Hashable) -> Mapping[str, float]:
        return self._last.get(series, {})

    def rise(self, series: Hashable, counts: Mapping[str, float]) -> dict[str, float]:
        """What a series has counted since it was last seen, or since its server started.

        A count that it did not have last time has no known rise, and is absent.
        """
        before = self._last.pop(series, None)
        self._last[series] = counts
        if len(self._last) > _MOST_SERIES:
            self._last.popitem(last=False)
        if before is None:
            return dict(counts)
        rise = {name: counts[name] - before[name] for name in counts if name in before}
        if _shows_restart(rise):
            self._restarts += 1
            return dict(counts)
        return rise

    def notes(self) -> list[str]:
        notes = ["The counts run from the server's start."]
        if self._restarts:
            times = "once" if self._restarts == 1 else f"{self._restarts:,} times"
            notes.append(
                f"The counts start again {times}, as after a restart, and are added up across that."
            )
        return notes


def _shows_restart(rise: Mapping[str, float]) -> bool:
    """Whether a rise is one that no running server can have."""
    if rise.get(STARTED) or any(count < 0 for count in rise.values()):
        return True
    if rise.get("steps") == 0 and rise.get("drafted"):
        return True
    return "drafted" in rise and rise.get("accepted", 0) > rise["drafted"]
