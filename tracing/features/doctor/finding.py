"""A finding, and the evidence that checks share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import pandas as pd

from dflash2.advice import Advice
from tracing.features.doctor.titles import TITLES, TITLES_OF_NOTES
from tracing.format.trace import Run
from tracing.mentions import PROBE
from tracing.runs.methods import runs_here
from tracing.runs.tables.header import Header
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.drafts import reached_slots
from tracing.stats.summary import Summary, summarize

Severity = Literal["error", "warning", "note"]
ENOUGH = 20  # steps or drafts, below which a rate says too little to warn of
_MOST_STEPS = 2000  # that a finding points to
_FEW_ACCEPTING = 0.2  # of steps that accept a draft
_EASY_PROMPTS = (
    "Trace some prompts that this drafter should find easy, and examine them together with these. "
    "If it fails on those too, the drafter is at fault and not the text."
)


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
    # The verdict's reason, from a probe that settled the cause or has a lead.
    reason: str = field(default="", compare=False)
    # Advice that asks for a probe gives way to `after_probe` beside a finding that is `from_probe`.
    after_probe: str = field(default="", compare=False)
    from_probe: bool = field(default=False, compare=False)
    # Only Python and JSON give a quiet note, since it would not change what a reader does.
    quiet: bool = field(default=False, compare=False)
    own_title: str = field(default="", compare=False)  # in place of its code's

    @property
    def title(self) -> str:
        """What was found, in a few plain words."""
        if self.own_title:
            return self.own_title
        if self.severity == "note" and self.code in TITLES_OF_NOTES:
            return TITLES_OF_NOTES[self.code]
        return TITLES[self.code]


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
    def can_draft_again(self) -> bool:
        """Whether the traces have their text, and methods that run here without vLLM."""
        drafting = [run for run in self.runs if run.drafter]
        return bool(drafting) and all(map(runs_here, drafting)) and not self.traces.has_redacted()

    @cached_property
    def can_probe(self) -> bool:
        """Whether a probe would take these traces. It needs their text and an intact drafter."""
        runs = [header.run for header in self.headers if header.steps and header.run.drafts_blocks]
        return bool(runs) and self.can_draft_again and not any(run.ablation for run in runs)

    @property
    def how_to_tell_a_fault(self) -> str:
        """Advice on telling a faulty drafter from text that is hard for a sound one."""
        if self.can_probe:
            return Advice("To tell a faulty drafter from hard text, use ", PROBE, ".")
        return _EASY_PROMPTS

    @cached_property
    def steps(self) -> pd.DataFrame:
        """The steps that drafted."""
        steps = self.traces.steps("position", "verified", "accepted", "thinking")
        return steps[steps.verified > 0]

    def trained(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of traces whose drafts came from a trained model."""
        numbers = [number for number, run in enumerate(self.runs) if run.has_weights]
        return rows[rows["trace"].isin(numbers)]

    def of_own_methods(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of traces whose drafts came from a user's own method."""
        numbers = [number for number, run in enumerate(self.runs) if run.is_own_method]
        return rows[rows["trace"].isin(numbers)]

    def without_loops(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows of the answers that do not loop. Any drafter does well on one that does."""
        numbers = [number for number, header in enumerate(self.headers) if not header.loops]
        return rows[rows["trace"].isin(numbers)]

    @cached_property
    def drafter_overflows(self) -> bool:
        """Whether any of a trained drafter's scores is not finite."""
        steps = self.traces.steps("overflowed")
        return bool(steps.drop(self.of_own_methods(steps).index).overflowed.any())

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
        columns = ("slot", "position", "predictable", "drafted_favourite")
        slots = self.trained(self.traces.slots(*columns, only="reached"))
        return slots[slots.predictable]
