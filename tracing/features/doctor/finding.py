"""A finding, and the evidence that checks share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from tracing.format.trace import Run
from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.drafts import reached_slots
from tracing.stats.summary import Summary, summarize

Severity = Literal["error", "warning", "note"]
ENOUGH = 20  # steps or drafts, below which a rate says too little to warn of
_MOST_STEPS = 2000  # that a finding points to
_FEW_ACCEPTING = 0.2  # of steps that accept a draft


@dataclass(frozen=True)
class Finding:
    """One thing that the doctor found: its code, how grave it is, what shows it and what to do."""

    code: str
    severity: Severity
    evidence: str
    advice: str
    # For the page: shares to draw, the (trace, step) pairs that show it, and options that mend it.
    bars: tuple[tuple[str, float], ...] = field(default=(), compare=False)
    where: Sequence[Sequence[int]] = field(default=(), compare=False)
    fix: dict[str, Any] | None = field(default=None, compare=False)
    # The verdict's sentence, from a probe that settled the cause or has a lead.
    reason: str = field(default="", compare=False)
    # Advice that asks for a probe gives way to `after_probe` beside a finding that is `from_probe`.
    after_probe: str = field(default="", compare=False)
    from_probe: bool = field(default=False, compare=False)


def steps_in(rows: pd.DataFrame) -> list[list[int]]:
    """The (trace, step) pairs of some rows of steps or slots, for `Finding.where`."""
    return rows[["trace", "step"]].drop_duplicates().head(_MOST_STEPS).to_numpy().tolist()


@dataclass
class Evidence:
    """The traces under examination, with the figures that several checks need."""

    traces: TraceSet

    @property
    def headers(self) -> list[Header]:
        return self.traces.headers

    @property
    def runs(self) -> list[Run]:
        return [header.run for header in self.headers]

    @property
    def summary(self) -> Summary:
        return summarize(self.traces)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The steps that drafted."""
        steps = self.traces.steps("position", "verified", "accepted", "thinking")
        return steps[steps.verified > 0]

    def trained(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of traces whose drafts came from a trained model."""
        numbers = [number for number, run in enumerate(self.runs) if run.has_weights]
        return rows[rows["trace"].isin(numbers)]

    @cached_property
    def accepts_little(self) -> bool:
        """Whether fewer than a fifth of the steps accepted any draft."""
        return bool((self.steps.accepted > 0).mean() < _FEW_ACCEPTING)

    @cached_property
    def first_slot_recall(self) -> float | None:
        """How often the right token is a candidate in slot 0, which needs no hindsight."""
        reached = reached_slots(self.traces)
        first = self.trained(reached[(reached.slot == 0) & (reached.candidates > 0)])
        return float(first.committed_rank.notna().mean()) if len(first) >= ENOUGH else None

    @cached_property
    def predictable(self) -> pd.DataFrame:
        """A trained drafter's reached slots in which the target was sure of its token."""
        slots = self.trained(
            self.traces.slots("slot", "predictable", "drafted_favourite", only="reached")
        )
        return slots[slots.predictable]
