"""A finding, and the evidence that checks share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import pandas as pd

from tracing.analysis.statistics import Summary, summarize
from tracing.analysis.tables import slots_frame, steps_frame
from tracing.format.trace import Trace

Severity = Literal["error", "warning", "note"]
ENOUGH = 20  # steps or drafts, below which a rate says too little to warn of


@dataclass(frozen=True)
class Finding:
    code: str
    severity: Severity
    evidence: str
    advice: str


@dataclass
class Evidence:
    traces: Sequence[Trace]

    @cached_property
    def summary(self) -> Summary:
        return summarize(self.traces)

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The steps that drafted."""
        steps = steps_frame(self.traces)
        return steps[steps.verified > 0]

    @cached_property
    def slots(self) -> pd.DataFrame:
        return slots_frame(self.traces)

    @cached_property
    def accepts_little(self) -> bool:
        """Whether fewer than a fifth of the steps accepted any draft."""
        return bool((self.steps.accepted > 0).mean() < 0.2)

    @cached_property
    def first_slot_recall(self) -> float | None:
        """How often the right token is a candidate in slot 0, which needs no hindsight."""
        first = self.slots[(self.slots.slot == 0) & (self.slots.candidates > 0)]
        return float(first.committed_rank.notna().mean()) if len(first) >= ENOUGH else None
