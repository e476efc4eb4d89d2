"""What training changed: acceptance before and after, on answers that it never saw."""

from dataclasses import dataclass

import numpy as np

from tracing.stats.change import over_same_prompts
from tracing.stats.intervals import Interval, excludes_zero

Counts = list[tuple[int, int]]  # each answer's tokens and steps


@dataclass(frozen=True)
class TrainingEffect:
    """The acceptance length before and after training, on one group of answers."""

    answers: int
    before: float | None  # None for a drafter that started untrained
    after: float
    change_interval: Interval | None

    @classmethod
    def of(cls, before: Counts | None, after: Counts, slots: int) -> "TrainingEffect":
        tokens, steps = np.array(after).T
        length = tokens.sum() / steps.sum()
        if before is None:
            return cls(len(after), None, length, None)
        tokens_before, steps_before = np.array(before).T
        change = over_same_prompts((tokens_before, steps_before), (tokens, steps), slots + 1)
        return cls(len(after), change.before, length, change.interval)

    @property
    def fell(self) -> bool:
        return self.before is not None and self.after < self.before

    @property
    def clear(self) -> bool:
        """Whether the change is beyond chance: its interval does not hold zero."""
        return excludes_zero(self.change_interval)
