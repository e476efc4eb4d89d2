"""One text drafted with a part of the drafter and without it."""

from dataclasses import dataclass
from functools import cached_property

from tracing.report.blocks import with_interval
from tracing.report.names import part_name
from tracing.report.view import ViewModel, one_step
from tracing.runs.tables.paged_trace import PagedTrace
from tracing.stats.comparison import compare_in_order


@dataclass
class Ablation:
    """Two replays of one text: with the whole drafter, and without one part of it.

    They have the same anchors, so that nothing else differs.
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
        return (
            f"Without {part_name(self.ablated.header.run.ablation or '')}, the answer's steps "
            f"give {comparison.acceptance_length_b:.2f} tokens instead of "
            f"{comparison.acceptance_length_a:.2f}: a change of "
            f"{with_interval(comparison.difference, comparison.interval, '+')}, in hindsight at "
            "the same anchors."
        )
