"""What training changed: acceptance before and after, on answers that it never saw."""

from dataclasses import dataclass

import numpy as np

from tracing.stats.intervals import Interval, excludes_zero, interval, over_units

Counts = list[tuple[int, int]]  # each answer's tokens and steps


@dataclass(frozen=True)
class TrainingEffect:
    answers: int
    before: float | None  # None for a drafter that started untrained
    after: float
    change_interval: Interval | None

    @classmethod
    def of(cls, before: Counts | None, after: Counts) -> "TrainingEffect":
        now = np.array(after).T
        if before is None:
            return cls(len(after), None, now[0].sum() / now[1].sum(), None)
        then = np.array(before).T
        spread = interval(over_units((now[0], now[1]), (then[0], then[1])))
        return cls(len(after), then[0].sum() / then[1].sum(), now[0].sum() / now[1].sum(), spread)

    @property
    def fell(self) -> bool:
        return self.before is not None and self.after < self.before

    @property
    def clear(self) -> bool:
        """Whether the interval leaves out no change."""
        return excludes_zero(self.change_interval)
