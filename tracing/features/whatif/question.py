"""What a user asks of what-if, in a command or in Python, and which figures answer that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tracing.engines.interface import Progress
from tracing.features.whatif.exact import exact_whatif
from tracing.features.whatif.own_policy import OwnPolicy
from tracing.features.whatif.policies import Policy, parse_policy
from tracing.features.whatif.result import ExactWhatIf
from tracing.request.unused import choices_in
from tracing.runs.tables.trace_set import TraceSet
from tracing.stats.costs import Costs


@dataclass(frozen=True)
class WhatIfQuestion:
    """The arguments as they were given. docs/what-if.md says what each means."""

    exact: bool
    policies: Sequence[str | OwnPolicy]
    costs: str | None
    measure: bool  # whether the costs are to be timed on this machine
    options: Mapping[str, Any]

    @property
    def wants_exact(self) -> bool:
        """Whether traces are to get exact figures, and not quick estimates."""
        return bool(self.exact or self.policies or self.costs)

    @property
    def needs_text(self) -> bool:
        """Whether it takes the answers' text, which a server's counters do not have."""
        return bool(self.exact or self.policies or self.measure or choices_in(self.options))

    def simulate(self, traces: TraceSet, progress: Progress) -> tuple[ExactWhatIf, list[Policy]]:
        """Return the exact figures for these traces, and the policies that were asked for."""
        asked = [parse_policy(name) for name in self.policies]
        typed_costs = Costs.parse(self.costs) if self.costs else None
        figures = exact_whatif(traces, asked, typed_costs, self.measure, self.options, progress)
        return figures, asked
