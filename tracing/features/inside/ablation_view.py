"""One text drafted with a part of the drafter and without it."""

from dataclasses import dataclass
from functools import cached_property

from dflash2.english import counted
from tracing.report.blocks import with_interval
from tracing.report.names import part_name
from tracing.report.view import ViewModel, one_step
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.stats.comparison import compare_in_order
from tracing.stats.headline import replay_notes


@dataclass
class Ablation:
    """Two replays of one text: with the whole drafter, and without one part of it.

    Their lattices are at the same anchors, so that nothing else differs. Their tokens a step are
    by each drafter's own anchors, as in a real run.
    """

    whole: PagedTrace
    ablated: PagedTrace

    def view(self, step: int) -> ViewModel:
        """One step of both replays, and a sentence on the part's effect over the answer."""
        sides = [one_step(trace, step) for trace in (self.whole, self.ablated)]
        return {"part": self.ablated.header.run.ablation, "effect": self._effect, "sides": sides}

    @cached_property
    def _effect(self) -> str:
        comparison = compare_in_order(self.whole.trace_set, self.ablated.trace_set)
        header = self.ablated.header
        text = "the excerpt's text" if header.excerpt else "the answer"
        steps = counted(header.tally.steps, "step")
        effect = (
            f"Without {part_name(header.run.ablation or '')}, {text} takes {steps} instead of "
            f"{self.whole.header.tally.steps:,}. That is {comparison.acceptance_length_b:.2f} "
            f"tokens a step instead of {comparison.acceptance_length_a:.2f}: a change of "
            f"{with_interval(comparison.difference, comparison.interval, '+')}."
        )
        return " ".join([effect, *replay_notes(self.ablated.trace_set)])
